"""Files as bytes or text, gzipped if their name says so."""

import glob
import gzip
import io
import lzma
import mmap
import os
import re
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, cast

from mdpkit.errors import ModelError
from mdpkit.models.building.assembly import Options
from mdpkit.runtime import memory_budget, progress
from mdpkit.runtime.files import PathLike, atomic_write, if_open

_ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252"]
#: Nothing in a file names its code page, and the byte of "è" is also that of "č" and "и". This
#: finds what the Latin code pages of Windows disagree on, and words that may be in another script.
_DOUBTFUL = re.compile(
    r"[^\0-\x7fäöüéóßÄÖÜÉÓ€£°§±µ×–—’“”…\xa0]|£(?=[^\W\d])|\b[^\W\0-\x7fµ]+\b|[^\0-\x7f\xa0]{4}"
)
_COMMENT = re.compile(r"(?:^[ \t]*(?:#+(?!\d)|//)|\s#\s)[^\r\n]*", re.MULTILINE)

#: Past the first of these sizes, a packed file may grow by no more than the factor. Tables and
#: models grow 3 to 30 times, and a run of one line 500 times.
FREELY_UNPACKED, MOST_GROWTH = 64_000_000, 100
_PIECE = 2**22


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


def files_by_action(pattern: PathLike) -> dict[str, Path] | None:
    """Return the files that a name with ``{action}`` in it stands for; else None."""
    before, mark, after = (path := checked_path(pattern)).name.partition("{action}")
    if not mark or path.exists():
        return None
    files = path.parent.glob(f"{glob.escape(before)}?*{glob.escape(after)}")
    found = {x.name[len(before) : len(x.name) - len(after)]: x for x in files}
    # In the order of a folder's listing, where 2 comes before 10.
    order = sorted(found, key=lambda name: re.sub(r"\d+", lambda x: x[0].zfill(20), name))
    return {name: found[name] for name in order if not found[name].name.startswith(("~$", "."))}


@contextmanager
def reading(path: PathLike) -> Iterator[BinaryIO]:
    """Open a file's bytes. Failure to read them becomes a `ModelError`."""
    if (name := Path(path).name).startswith("~$") and suffix_of(path).startswith(".xls"):
        raise ModelError(
            f"{path} is the lock file that Excel keeps while a workbook is open, and holds no "
            f"table. Name the workbook itself, such as {Path(path).with_name(name[2:])}."
        )
    try:
        with gzip.open(path) if is_gzipped(path) else open(path, "rb") as file:
            yield cast(BinaryIO, file)
    except (EOFError, zlib.error, gzip.BadGzipFile, lzma.LZMAError) as error:
        raise ModelError(f"Cannot read {path}: it is cut off or damaged ({error}).") from None
    except OSError as error:
        raise ModelError(
            f"Cannot read {path}: {error.strerror or error}.{if_open(path, error)}"
        ) from None


@contextmanager
def writing(path: PathLike) -> Iterator[BinaryIO]:
    """Open a binary file that replaces `path` only once it is whole."""
    with atomic_write(path) as file:
        if is_gzipped(path):
            with gzip.GzipFile("", "wb", compresslevel=3, fileobj=file, mtime=0) as packed:
                yield cast(BinaryIO, packed)
        else:
            yield file


def check_growth(path: PathLike, packed: int, unpacked: int, way_out: str) -> None:
    """Raise if some bytes of a file unpack to far more than real content does."""
    if unpacked > max(FREELY_UNPACKED, MOST_GROWTH * packed):
        raise ModelError(
            f"Cannot read {path}: it unpacks to over {FREELY_UNPACKED // 10**6} MB and over "
            f"{MOST_GROWTH} times its size, which is the limit. {way_out}"
        )


def _unpacked(file: Any, path: PathLike, packed: Any = None) -> bytes:
    whole = io.BytesIO()
    while whole.write(file.read(_PIECE)):
        size, used = whole.tell(), (packed or file.fileobj).tell()
        check_growth(path, used, size, "If it is meant to, unpack it first.")
        memory_budget.require(size, f"Reading the rest of {path}", "Use a smaller model.")
        progress.report("Unpacking", size // 10**6, note="MB")
    return whole.getvalue()


def _only_member(data: bytes, path: PathLike) -> bytes:
    """Return the file in a tar archive, which is what Storm gzips."""
    import tarfile

    try:
        with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
            # macOS adds a hidden "._" twin of each file.
            files = [x for x in archive if x.isfile() and not Path(x.name).name.startswith("._")]
            if len(files) != 1 or files[0].size > len(data):
                raise ModelError(
                    f"Cannot read {path}: it is a tar archive of {len(files)} files, not of one "
                    "plain file. Unpack it, and name the file to read."
                )
            return cast(BinaryIO, archive.extractfile(files[0])).read()
    except tarfile.TarError as error:
        raise ModelError(f"Cannot read {path}: it is cut off or damaged ({error}).") from None


def read_bytes(path: PathLike) -> bytes:
    """Return a file's contents."""
    with reading(path) as file:
        if not is_gzipped(path):
            return file.read()
        data = _unpacked(file, path)
    return _only_member(data, path) if data[257:263] in (b"ustar\0", b"ustar ") else data


def map_bytes(path: PathLike) -> bytes | mmap.mmap:
    """Like `read_bytes`, but a large file is mapped into memory and not copied."""
    if is_gzipped(path):
        return read_bytes(path)
    with reading(path) as file:
        if os.fstat(file.fileno()).st_size < 2**20:
            return file.read()
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def unpacked_bytes(path: PathLike) -> bytes | mmap.mmap:
    """Like `map_bytes`, for a file whose first bytes say whether gzip or xz has packed it."""
    with reading(path) as file:
        data = _unpacked(file, path) if is_gzipped(path) else map_bytes(path)
        for magic, module in (b"\x1f\x8b", gzip), (b"\xfd7zXZ", lzma):
            if data[: len(magic)] == magic:
                return _unpacked(module.open(packed := io.BytesIO(data)), path, packed)
        return data


def decode(data: bytes, path: PathLike, first_line: int = 1) -> str:
    """Return text without any byte-order mark, or raise if its encoding is in doubt."""
    if data.isascii():
        return data.decode()
    from charset_normalizer import from_bytes

    # Labels are not prose, so no reading is rejected for looking unlike a language.
    matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=1e9, preemptive_behaviour=False)
    way_out = (
        "Save the file as UTF-8 or, for a table, name its code page with --encoding (encoding=): "
        "cp1252 in Western Europe and the Americas, cp1250 in Central Europe, cp1251 for Cyrillic."
    )
    if not matches:
        raise ModelError(f"Cannot read {path}: it is not Unicode text.\n{way_out}")
    match = min(matches, key=lambda match: _ENCODINGS.index(match.encoding))
    for k, line in enumerate(str(match).splitlines() if match.encoding == "cp1252" else ()):
        if not line.isascii() and (doubt := _DOUBTFUL.search(_COMMENT.sub("", line))):
            raise ModelError(
                f"{path}, line {first_line + k}: the text is not Unicode, and what reads as "
                f"{doubt[0][:20]!r} in one code page is something else in another.\n{way_out}"
            )
    return str(match)


def recoded(data: bytes, path: PathLike, encoding: str) -> bytes:
    """Return as UTF-8 some text in the encoding that the user named."""
    try:
        return data.decode(encoding).removeprefix("\ufeff").encode()
    except (LookupError, TypeError):
        raise ModelError(f"There is no encoding {encoding!r}. Try one such as cp1252.") from None
    except UnicodeError as error:
        raise ModelError(f"Cannot read {path} as {encoding}: {error}.") from None


def read_text(path: PathLike) -> str:
    """Return a file's contents as text. Line ends are left as they are."""
    return decode(read_bytes(path), path)


def top_of(path: PathLike) -> str:
    """Return a file's first 64 kB as text, to tell its format by. Other bytes are dropped."""
    with reading(path) as file:
        return file.read(2**16).decode("ascii", "ignore").replace("\0", "").replace("\r", "\n")


def check_options(
    path: PathLike, options: Mapping[str, Any], known: Collection[str] = Options.__annotations__
) -> None:
    """Raise if an option means nothing for this file. By default those of `MDP` are known."""
    for name in options:
        if name not in known:
            from difflib import get_close_matches

            hint = "".join(f" Did you mean {x!r}?" for x in get_close_matches(name, known, 1))
            raise ModelError(f"The option {name!r} does not apply to {path}.{hint}")
