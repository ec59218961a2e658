"""`python -m jitgraph`."""

import sys

from jitgraph.cli import main

if __name__ == "__main__":
    sys.exit(main())
