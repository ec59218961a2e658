"""Object code on disk: one checksummed file an entry, in a private folder of bounded size.

The cache is disposable. An entry that is damaged is a miss, and a folder that cannot be used only costs speed.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
from pathlib import Path

import platformdirs

LIMIT = 256 << 20
_SUFFIX = ".kernel"
_DIGEST_BYTES = 32
_TRIMS_ONE_IN = 16


def folder() -> Path:
    return Path(os.environ.get("JITGRAPH_CACHE_DIR") or platformdirs.user_cache_dir("jitgraph", appauthor=False))


def entries() -> list[Path]:
    return sorted(folder().glob(f"*{_SUFFIX}"))


def clear() -> None:
    for entry in entries():
        entry.unlink(missing_ok=True)


def _checksum(key: str, code: bytes) -> bytes:
    return hashlib.sha256(key.encode() + code).digest()


def _is_trusted(status: os.stat_result) -> bool:
    """Entries are run as machine code, so they must be the user's own and writeable by no one else."""
    return not hasattr(os, "geteuid") or (status.st_uid == os.geteuid() and not status.st_mode & 0o022)


def read(key: str) -> bytes | None:
    with contextlib.suppress(OSError), open(folder() / (key + _SUFFIX), "rb") as file:
        checksum, code = file.read(_DIGEST_BYTES), file.read()
        if _is_trusted(os.fstat(file.fileno())) and checksum == _checksum(key, code):
            return code
    return None


def write(key: str, code: bytes) -> None:
    import tempfile  # slow to import, and a warm start never writes

    with contextlib.suppress(OSError):
        folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor, draft = tempfile.mkstemp(_SUFFIX, "draft-", folder())
        try:
            with open(descriptor, "wb") as file:
                file.write(_checksum(key, code) + code)
            os.replace(draft, folder() / (key + _SUFFIX))
        finally:
            Path(draft).unlink(missing_ok=True)
        if int(key[:4], 16) % _TRIMS_ONE_IN == 0:  # listing the folder is slow, so only some writes do
            trim()


def trim() -> None:
    """Remove the entries that were used longest ago until the rest fit."""
    size = 0
    for status, entry in sorted([(entry.stat(), entry) for entry in entries()], key=lambda pair: -pair[0].st_atime):
        size += status.st_size
        if size > LIMIT:
            entry.unlink(missing_ok=True)
