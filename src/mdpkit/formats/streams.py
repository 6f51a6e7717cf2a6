"""Files as bytes or text, gzipped if their name says so."""

import gzip
import mmap
import os
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, cast

from mdpkit.errors import ModelError
from mdpkit.models.building.assembly import Options
from mdpkit.runtime.files import PathLike, atomic_write

_ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252"]


def is_gzipped(path: PathLike) -> bool:
    """Whether the name ends in .gz."""
    return Path(path).suffix.lower() == ".gz"


def checked_path(path: object) -> Path:
    """Return a file's name as a `Path`, or raise."""
    if not isinstance(path, str | os.PathLike):
        raise ModelError(
            f"Expected the name of a file, but got this {type(path).__name__}. "
            "The name comes last when saving, as in save(result, path), and first when loading."
        )
    return Path(path)


def suffix_of(path: PathLike) -> str:
    """Return the suffix that gives a file's format.

    >>> suffix_of("Model.CSV.gz")
    '.csv'
    """
    return Path(checked_path(path).name.lower().removesuffix(".gz")).suffix


@contextmanager
def reading(path: PathLike) -> Iterator[BinaryIO]:
    """Open a file's bytes. Failure to read them becomes a `ModelError`."""
    try:
        with gzip.open(path) if is_gzipped(path) else open(path, "rb") as file:
            yield cast(BinaryIO, file)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ModelError(f"Cannot read {path}: it is cut off or damaged ({error}).") from None
    except OSError as error:
        raise ModelError(f"Cannot read {path}: {error.strerror or error}.") from None


@contextmanager
def writing(path: PathLike) -> Iterator[BinaryIO]:
    """Open a binary file that replaces `path` only once it is whole."""
    with atomic_write(path) as file:
        if is_gzipped(path):
            with gzip.GzipFile("", "wb", compresslevel=3, fileobj=file, mtime=0) as packed:
                yield cast(BinaryIO, packed)
        else:
            yield file


def read_bytes(path: PathLike) -> bytes:
    """Return a file's contents."""
    with reading(path) as file:
        return file.read()


def map_bytes(path: PathLike) -> bytes | mmap.mmap:
    """Like `read_bytes`, but a large file is mapped into memory and not copied."""
    with reading(path) as file:
        if is_gzipped(path) or os.fstat(file.fileno()).st_size < 2**20:
            return file.read()
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def decode(data: bytes, path: PathLike) -> str:
    """Return text from UTF-8, UTF-16, UTF-32 or Windows-1252, without any byte-order mark."""
    if data.isascii():
        return data.decode()
    from charset_normalizer import from_bytes

    # Labels are not prose, so no reading is rejected for looking unlike a language.
    matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=1e9, preemptive_behaviour=False)
    if not matches:
        raise ModelError(
            f"Cannot read {path}: it is not text in a known encoding. Save it as UTF-8."
        )
    return str(min(matches, key=lambda match: _ENCODINGS.index(match.encoding)))


def read_text(path: PathLike) -> str:
    """Return a file's contents as text. Line ends are left as they are."""
    return decode(read_bytes(path), path)


def check_options(
    path: PathLike, options: Mapping[str, Any], known: Collection[str] = Options.__annotations__
) -> None:
    """Raise if an option means nothing for this file. By default those of `MDP` are known."""
    for name in options:
        if name not in known:
            raise ModelError(f"The option {name!r} does not apply to {path}.")
