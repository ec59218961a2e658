"""Running a function over image files and folder trees.

Every name is settled before any file is touched, so a job that would overwrite an input, or give two results one
name, is refused whole. After that, files succeed or fail one by one.
"""

from __future__ import annotations

import collections
import os
import stat
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Literal, NamedTuple

from jitgraph.image import files
from jitgraph.image.files import FORMATS, ImageFileError, PathLike
from jitgraph.runtime import get_num_threads
from jitgraph.tracing import Function, function, release_frames

Existing = Literal["refuse", "resume", "overwrite"]

_QUEUED_PER_THREAD = 8
"""A waiting task is only two names. Enough wait that one slow file does not leave the other threads idle."""


class Outcome(NamedTuple):
    """What became of one file. `kept` is an output from an earlier run; `skipped` is not an image."""

    source: Path
    target: Path | None
    status: Literal["written", "kept", "skipped", "failed"]
    error: Exception | None = None


class _Task(NamedTuple):
    source: str
    target: str | None
    error: OSError | None = None


class Job:
    """The checked list of files that `apply` returns. Iterating runs it, and yields an `Outcome` for each in order."""

    def __init__(self, tasks: list[_Task], process: Callable[[_Task], Outcome]) -> None:
        self._tasks, self._process = tasks, process

    def __len__(self) -> int:
        return len(self._tasks)

    def __iter__(self) -> Iterator[Outcome]:
        # Each thread takes a file from decoding to encoding, so the stages overlap and memory is one image a thread.
        threads = get_num_threads() + 1
        pool = ThreadPoolExecutor(threads, "jitgraph-apply")
        pending: collections.deque[Future[Outcome]] = collections.deque()
        try:
            for task in self._tasks:
                pending.append(pool.submit(self._process, task))
                if len(pending) > threads * _QUEUED_PER_THREAD:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


def apply(
    fn: Callable[..., Any],
    inputs: PathLike | Iterable[PathLike],
    folder: PathLike,
    *,
    format: str | None = None,
    quality: int = files.DEFAULT_QUALITY,
    rgb: bool = False,
    existing: Existing = "refuse",
) -> Job:
    """Plan to save `fn(read(file))` under `folder` for each image in `inputs`; iterate over the result to do it.

    `format` is an extension such as "png"; by default each file keeps its own. `existing` says what to do about
    outputs that are there already: "resume" keeps those that are no older than their input.
    """
    files.check_quality(quality)
    suffix = None if format is None else "." + format.lower().removeprefix(".")
    if suffix is not None and suffix not in FORMATS:
        raise ValueError(f"format must be one of {', '.join(name[1:] for name in FORMATS)}, not {format!r}")
    if existing not in ("refuse", "resume", "overwrite"):
        raise ValueError(f"existing must be 'refuse', 'resume' or 'overwrite', not {existing!r}")
    if os.path.exists(folder) and not os.path.isdir(folder):
        raise NotADirectoryError(f"{folder} is a file, but the output must be a folder")
    roots = [Path(inputs)] if isinstance(inputs, str | os.PathLike) else [Path(root) for root in inputs]
    tasks = _without_clashes(_list_tasks(roots, Path(folder), suffix))
    _protect_existing_files(tasks, existing)
    if existing == "resume":
        _remove_unfinished(tasks)
    transform = fn if isinstance(fn, Function) else function(fn)

    def process(task: _Task) -> Outcome:
        source = Path(task.source)
        if task.target is None:
            return Outcome(source, None, "failed" if task.error else "skipped", task.error)
        target = Path(task.target)
        try:
            if existing == "resume" and _is_current(target, source):
                return Outcome(source, target, "kept")
            pixels, profile = files.read_with_profile(source, rgb=rgb)
            result = transform(pixels)
            if isinstance(result, tuple | dict | None):
                raise ImageFileError(source, f"the function must return one image, not {type(result).__name__}")
            target.parent.mkdir(parents=True, exist_ok=True)
            files.write(target, result, quality=quality, profile=profile)
        except Exception as error:
            release_frames(error)  # or each kept outcome would keep its image
            return Outcome(source, target, "failed", error)
        return Outcome(source, target, "written")

    return Job(tasks, process)


def _list_tasks(roots: list[Path], folder: Path, suffix: str | None) -> Iterator[_Task]:
    def task(source: Path, name: Path) -> _Task:
        if source.suffix.lower() not in FORMATS or source.name.startswith("._"):  # macOS leaves ._ files as metadata
            return _Task(str(source), None)
        try:
            is_file = stat.S_ISREG(source.stat().st_mode)
        except OSError as error:
            return _Task(str(source), None, error)
        return _Task(str(source), str(folder / name.with_suffix(suffix or name.suffix)) if is_file else None)

    output = folder.resolve()
    for root in roots:
        if not root.exists():
            raise FileNotFoundError(f"{root} does not exist")
        if not root.is_dir():
            yield task(root, Path(root.name))
            continue
        top = Path(os.path.basename(os.path.abspath(root)) if len(roots) > 1 else "")
        unreadable: list[OSError] = []
        for parent, folders, names in os.walk(root, onerror=unreadable.append):
            links = [name for name in folders if Path(parent, name).is_symlink()]
            folders[:] = sorted(name for name in folders if Path(parent, name).resolve() != output)
            for name in sorted(names + links):
                source = Path(parent, name)
                yield task(source, top / source.relative_to(root))
        yield from (_Task(error.filename, None, error) for error in unreadable)


def _without_clashes(tasks: Iterable[_Task]) -> list[_Task]:
    """Drop files that were named twice, and refuse two files with one output on any common file system."""
    kept: list[_Task] = []
    owners: dict[str, _Task] = {}
    for task in tasks:
        if task.target is not None:
            owner = owners.setdefault(unicodedata.normalize("NFC", task.target).casefold(), task)
            if owner is not task:
                if owner.target == task.target and os.path.samefile(owner.source, task.source):
                    continue
                raise FileExistsError(
                    f"{owner.source} and {task.source} would both be saved as {task.target}; rename one of them"
                )
        kept.append(task)
    return kept


def _protect_existing_files(tasks: list[_Task], existing: Existing) -> None:
    def identity(path: str) -> tuple[int, int]:
        status = os.stat(path)
        return status.st_dev, status.st_ino

    present = [task.target for task in tasks if task.target and os.path.exists(os.path.realpath(task.target))]
    if not present:
        return
    sources = {identity(task.source) for task in tasks if task.target}
    for target in present:
        if identity(os.path.realpath(target)) in sources:
            raise FileExistsError(f"{target} is an input, and would be overwritten; choose another output folder")
    if existing == "refuse":
        raise FileExistsError(
            f"{len(present)} of the outputs already exist, such as {present[0]}; "
            "use --resume to keep them or --overwrite to replace them (in Python, existing='resume' or 'overwrite')"
        )


def _remove_unfinished(tasks: list[_Task]) -> None:
    """Clear up after a run that was killed while it wrote."""
    for folder in {os.path.dirname(task.target) for task in tasks if task.target}:
        for leftover in Path(folder).glob(files.UNFINISHED.format("*")):
            leftover.unlink(missing_ok=True)


def _is_current(target: Path, source: Path) -> bool:
    # A power cut can leave a renamed file empty.
    return target.is_file() and target.stat().st_size > 0 and target.stat().st_mtime >= source.stat().st_mtime
