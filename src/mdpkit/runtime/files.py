"""Writing files so that a crash or a full disk never damages the previous version."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from mdpkit.errors import ModelError

PathLike = str | os.PathLike[str]


_spared: list[str] = []


@contextmanager
def sparing(inputs: Iterable[str]) -> Iterator[None]:
    """Refuse, in this block, to write over these files under any of their names."""
    before = len(_spared)
    _spared.extend(inputs)
    try:
        yield
    finally:
        del _spared[before:]


def is_same_file(first: PathLike, second: PathLike) -> bool:
    """Whether two paths lead to one file; if it is yet to be made, on any file system."""
    one, other = Path(first).resolve(), Path(second).resolve()
    if one.exists() or other.exists():
        return one.exists() and other.exists() and one.samefile(other)
    return one.name.casefold() == other.name.casefold() and is_same_file(one.parent, other.parent)


def if_open(path: PathLike, error: OSError) -> str:
    """Return advice for the error that Windows gives while another program holds a file."""
    if not (isinstance(error, PermissionError) and os.path.isfile(path)):
        return ""
    return " If it is open in Excel or another program, close it there and try again."


def check_writable(path: PathLike) -> None:
    """Raise unless `path` can be written, so that long work is not done in vain."""
    target = Path(path).resolve()
    if target.is_dir():
        raise ModelError(f"Cannot write {path}: it is a folder.")
    if not target.parent.is_dir():
        raise ModelError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    if not all(os.access(p, os.W_OK) for p in (target.parent, target) if p.exists()):
        raise ModelError(f"Cannot write {path}: permission denied.")
    if target.is_file() and os.name == "nt":
        try:
            open(target, "rb+").close()
        except PermissionError as error:
            raise ModelError(f"Cannot write {path}: it is in use.{if_open(path, error)}") from None
    for source in _spared:
        # A folder is read as one table, of which any Parquet file in it is a part.
        places = [target, *(target.parents if target.suffix == ".parquet" else ())]
        if any(is_same_file(source, place) for place in places):
            raise ModelError(
                f"Writing {path} would replace an input, {source}. Choose another name."
            )


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """Open a binary file that replaces `path` only once it is whole."""
    check_writable(path)
    target = Path(path).resolve()
    draft = target.with_name(f".mdpkit-{secrets.token_hex(6)}.tmp")
    try:
        with open(draft, "xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
        # A writer may have closed the file, so it is opened again to reach the disk.
        with open(draft, "rb+") as file:
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        if advice := if_open(target, error):
            raise ModelError(f"Cannot write {path}: it is in use or protected.{advice}") from None
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        kept = "The old file is unchanged. " if target.exists() else ""
        raise ModelError(
            f"Cannot write {path}: {os.strerror(error.errno)}. {kept}"
            "Free some space, or save to another disk."
        ) from None
    finally:
        draft.unlink(missing_ok=True)
