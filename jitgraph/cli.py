"""The `jitgraph` command. Its status is 0 on success, 1 if some files failed, and 2 if the job was refused."""

from __future__ import annotations

import argparse
import collections
import importlib.machinery
import importlib.util
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jitgraph import __version__, image
from jitgraph.runtime import cache

if TYPE_CHECKING:
    from jitgraph.image.folders import Outcome

INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        return options.run(options)
    except (ValueError, OSError, ImportError) as error:
        print(_printable(f"jitgraph: {error}"), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return INTERRUPTED


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="jitgraph", description="Run NumPy code as fused, threaded loops.")
    parser.add_argument("--version", action="version", version=f"jitgraph {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    apply = commands.add_parser("apply", help="run a function over image files and folder trees")
    apply.set_defaults(run=_apply, existing="refuse")
    apply.add_argument("function", metavar="FILE.py:FUNCTION", help="takes one image as an array, and returns one")
    apply.add_argument("inputs", metavar="INPUT", nargs="+", help="an image file, or a folder to search")
    apply.add_argument("-o", "--output", metavar="FOLDER", required=True, help="where the results go")
    apply.add_argument("--format", help="jpg, png, tif or webp (default: that of each input)")
    apply.add_argument("--quality", type=int, help="of JPEG and WebP, from 1 to 100 (default: 90)")
    apply.add_argument("--rgb", action="store_true", help="read every image as RGB, with transparency over white")
    existing = apply.add_mutually_exclusive_group()
    for choice, meaning in ("resume", "keep outputs that are finished"), ("overwrite", "replace outputs that exist"):
        existing.add_argument(f"--{choice}", dest="existing", action="store_const", const=choice, help=meaning)

    demo = commands.add_parser("demo", help="transform a photograph, and time it beside the interpreter")
    demo.set_defaults(run=_demo)
    demo.add_argument("photo", metavar="PHOTO", nargs="?", help="default: one that scikit-image ships")
    demo.add_argument("-o", "--output", metavar="OUT", help="default: a new file, jitgraph-demo.jpg")

    kernels = commands.add_parser("cache", help="show or empty the cache of compiled kernels")
    kernels.set_defaults(run=_cache)
    kernels.add_argument("action", choices=["info", "clear"])
    return parser


def _apply(options: argparse.Namespace) -> int:
    saving = {} if options.quality is None else {"quality": options.quality}
    job = image.apply(
        _load_function(options.function),
        options.inputs,
        options.output,
        format=options.format,
        rgb=options.rgb,
        existing=options.existing,
        **saving,
    )
    from tqdm import tqdm

    # Pillow warns from half the size that it refuses, which is within reach of ordinary cameras.
    warnings.filterwarnings("ignore", "Image size .* exceeds limit")
    counts: collections.Counter[str] = collections.Counter()
    start = time.perf_counter()
    try:
        for outcome in tqdm(job, unit="file", disable=None, leave=False):
            counts[outcome.status] += 1
            if outcome.error is not None:
                tqdm.write(_printable(_describe_failure(outcome, options.function)), file=sys.stderr)
    except KeyboardInterrupt:
        print("interrupted; run the same command with --resume to finish", file=sys.stderr)
        raise
    finally:
        print(_summary(counts, time.perf_counter() - start))
    return 1 if counts["failed"] else 0


def _load_function(reference: str) -> Callable[..., Any]:
    file, _, name = reference.rpartition(":")
    path = Path(file).absolute()
    if not name.isidentifier() or path.suffix.lower() != ".py":
        raise ValueError(f"name the function as FILE.py:FUNCTION, not {reference}")
    if not path.is_file():
        raise FileNotFoundError(f"{file} does not exist")
    sys.path.insert(0, str(path.parent))  # as `python FILE.py` does, so that it can import its neighbours
    loader = importlib.machinery.SourceFileLoader("__jitgraph_apply__", str(path))
    specification = importlib.util.spec_from_loader(loader.name, loader)
    assert specification
    module = sys.modules[loader.name] = importlib.util.module_from_spec(specification)
    try:
        loader.exec_module(module)
    except Exception as error:
        raise ImportError(f"{file} did not load: {_describe_error(error, path)}") from error
    except SystemExit as error:
        remedy = 'move what it does as a program under `if __name__ == "__main__":`'
        raise ImportError(f"{file} did not load: {_describe_error(error, path)}; {remedy}") from error
    if not callable(found := getattr(module, name, None)):
        raise ValueError(f"{file} has no function named {name}")
    return found


def _describe_error(error: BaseException, script: Path) -> str:
    """The error, with the last line of the user's script that led to it."""
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(script)]
    return f"{type(error).__name__}: {error}" + (f" ({script.name}, line {lines[-1]})" if lines else "")


def _describe_failure(outcome: Outcome, reference: str) -> str:
    assert outcome.error is not None
    if isinstance(outcome.error, image.ImageFileError):
        stage = "the result cannot be saved: " if outcome.error.path == outcome.target else ""
        return f"{outcome.source}: {stage}{outcome.error.reason}"
    return f"{outcome.source}: {_describe_error(outcome.error, Path(reference.rpartition(':')[0]).absolute())}"


def _printable(text: str) -> str:
    """File names can hold terminal control codes, and bytes that are not text."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def _summary(counts: collections.Counter[str], seconds: float) -> str:
    parts = [f"{counts['written']} written in {seconds:.1f} s ({counts['written'] / seconds:.1f} images per second)"]
    others = {"kept": "already done", "skipped": "skipped (not JPEG, PNG, TIFF or WebP)", "failed": "failed"}
    return ", ".join(parts + [f"{counts[status]} {label}" for status, label in others.items() if counts[status]])


def _demo(options: argparse.Namespace) -> int:
    from jitgraph.image import demo

    demo.run(options.photo, options.output)
    return 0


def _cache(options: argparse.Namespace) -> int:
    sizes = [entry.stat().st_size for entry in cache.entries()]
    held = f"{len(sizes)} kernels, {sum(sizes) / 2**20:.1f} MiB"
    if options.action == "clear":
        cache.clear()
        print(f"{cache.folder()}: removed {held}")
    else:
        print(f"{cache.folder()}: {held} of at most {cache.LIMIT / 2**20:.0f} MiB")
    return 0
