"""Checkpoint files.

`<prefix>.npz` holds `version`, `names` (a JSON list) and an array `value_<i>` for each name. `checkpoints.json`
lists a folder's recent prefixes, oldest first. Each file is written under a temporary name and renamed into place,
so a crash leaves the earlier one whole.
"""

from __future__ import annotations

import contextlib
import json
import os
import uuid
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from jitgraph.graph import errors

FORMAT_VERSION = 1
_INDEX = "checkpoints.json"

PathLike = str | os.PathLike[str]


class CheckpointState(NamedTuple):
    model_checkpoint_path: str
    all_model_checkpoint_paths: list[str]


def file_of(prefix: PathLike) -> Path:
    return Path(f"{os.fspath(prefix)}.npz")


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    temporary = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with temporary.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def _without_objects(value: np.ndarray) -> np.ndarray:
    """Strings go as hexadecimal text, since an array of objects would be pickled."""
    return np.array([text.hex() for text in value.flat], str).reshape(value.shape) if value.dtype == object else value


def _with_objects(value: np.ndarray) -> np.ndarray:
    is_text = value.dtype.kind == "U"
    return np.array([bytes.fromhex(text) for text in value.flat], object).reshape(value.shape) if is_text else value


def write(prefix: PathLike, values: Mapping[str, np.ndarray]) -> None:
    arrays = {f"value_{index}": _without_objects(value) for index, value in enumerate(values.values())}
    file_of(prefix).parent.mkdir(parents=True, exist_ok=True)
    with _replacing(file_of(prefix)) as file:
        np.savez(file, version=FORMAT_VERSION, names=json.dumps(list(values)), allow_pickle=False, **arrays)


def read(prefix: PathLike | None, wanted: Sequence[str] | None = None) -> dict[str, np.ndarray]:
    """The variables named in `wanted`, or all of them."""
    if prefix is None or not (path := file_of(prefix)).is_file():
        remedy = "pass what jitgraph's Saver.save returned, or tf.train.latest_checkpoint(folder) if that is not None"
        raise ValueError(f"there is no checkpoint at {prefix!r}; {remedy}")
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            if (version := archive["version"].item()) != FORMAT_VERSION:
                raise errors.DataLossError(None, None, f"{path} has format version {version!r}; upgrade jitgraph")
            places = {name: index for index, name in enumerate(json.loads(archive["names"].item()))}
            if absent := [name for name in wanted or () if name not in places]:
                raise errors.NotFoundError(None, None, f"{path} has no variable {absent[0]!r}, only {list(places)}")
            names = places if wanted is None else wanted
            return {name: _with_objects(archive[f"value_{places[name]}"]) for name in names}
    except (KeyError, TypeError, ValueError, EOFError, NotImplementedError, zipfile.BadZipFile, zlib.error) as error:
        raise errors.DataLossError(None, None, f"{path} is damaged, or is not a checkpoint: {error}") from error


def write_index(folder: Path, files: Sequence[Path]) -> None:
    with _replacing(folder / _INDEX) as file:
        file.write(json.dumps([path.name.removesuffix(".npz") for path in files]).encode())


def get_checkpoint_state(checkpoint_dir: PathLike) -> CheckpointState | None:
    """The checkpoints that were last saved in a folder, or None if it has none."""
    index = Path(checkpoint_dir, _INDEX)
    try:
        names = json.loads(index.read_bytes()) if index.is_file() else []
        prefixes = [prefix for name in names if checkpoint_exists(prefix := os.path.join(checkpoint_dir, name))]
    except (ValueError, TypeError) as error:
        raise errors.DataLossError(None, None, f"{index} is damaged; restore a checkpoint by its own path") from error
    return CheckpointState(prefixes[-1], prefixes) if prefixes else None


def latest_checkpoint(checkpoint_dir: PathLike) -> str | None:
    state = get_checkpoint_state(checkpoint_dir)
    return None if state is None else state.model_checkpoint_path


def checkpoint_exists(checkpoint_prefix: PathLike) -> bool:
    return file_of(checkpoint_prefix).is_file()


def _resolved(path: PathLike) -> PathLike | None:
    return path if checkpoint_exists(path) else latest_checkpoint(path) or path


def list_variables(ckpt_dir_or_file: PathLike) -> list[tuple[str, list[int]]]:
    return sorted((name, list(value.shape)) for name, value in read(_resolved(ckpt_dir_or_file)).items())


def load_variable(ckpt_dir_or_file: PathLike, name: str) -> np.ndarray:
    name = name.removesuffix(":0")
    return read(_resolved(ckpt_dir_or_file), [name])[name]
