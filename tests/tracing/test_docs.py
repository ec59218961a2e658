import numpy as np

from jitgraph.tracing.trace import BUDGETS
from scripts import numpy_coverage


def test_coverage_page_is_current():
    assert numpy_coverage.PAGE.read_text("utf-8") == numpy_coverage.page(), "run python -m scripts.numpy_coverage"


def test_names_listed_by_hand_exist():
    assert all(hasattr(np, name) for name in numpy_coverage.HANDED_OVER.split())


def test_budgets_are_stated():
    page = numpy_coverage.PAGE.with_name("numpy-differences.md").read_text("utf-8")
    assert all(f"| {name} | {limit:,} |" in page for name, limit in BUDGETS.items())
