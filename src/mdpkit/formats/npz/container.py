"""Versioned .npz archives that hold arrays and JSON, and never a pickle.

The member ``header`` is JSON, as an array of bytes, and gives the ``kind`` and the ``version``.
Members are uncompressed and their data is aligned, so that they can be memory-mapped.
"""

import io
import json
import os
import shutil
import struct
import tempfile
import zipfile
import zlib
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from tokenize import TokenError
from typing import IO, Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from mdpkit.errors import ModelError
from mdpkit.formats.streams import check_growth, is_gzipped, reading, unpacked_bytes, writing
from mdpkit.models.labels import Labels
from mdpkit.runtime.files import PathLike

#: How deeply tuples may be nested in a label.
DEEPEST_LABEL = 32
_ALIGNMENT = 64
_LOCAL_HEADER_WITH_ZIP64 = 50


def label_to_json(label: Any, depth: int = 0) -> Any:
    """Return a label as JSON data, with lists for tuples, or raise if it has no such form."""
    if isinstance(label, np.generic):
        label = label.item()
    if label is None or isinstance(label, str | int | float):
        return label
    if isinstance(label, tuple) and depth < DEEPEST_LABEL:
        return [label_to_json(part, depth + 1) for part in label]
    raise ModelError(
        f"Cannot save the label {label!r}. A saved label is text, a number, True, False, None, "
        f"or a tuple of these, nested at most {DEEPEST_LABEL} deep."
    )


def label_from_json(data: Any, depth: int = 0) -> Hashable:
    """The inverse of `label_to_json`."""
    if isinstance(data, dict) or depth > DEEPEST_LABEL:
        raise ValueError("a label is malformed")
    return tuple(label_from_json(x, depth + 1) for x in data) if isinstance(data, list) else data


def labels_to_json(labels: Iterable[Hashable]) -> Any:
    """Return many labels as JSON data; a range takes no space."""
    items = Labels(labels).items
    if isinstance(items, range):
        return {"range": [items.start, items.stop, items.step]}
    return [x if type(x) in (str, int) else label_to_json(x) for x in items]


def labels_from_json(data: Any, kind: str = "state") -> Labels:
    """The inverse of `labels_to_json`."""
    if isinstance(data, dict):
        return Labels(range(*data["range"]), kind)
    labels = Labels((x if type(x) in (str, int) else label_from_json(x) for x in data), kind)
    labels.check_distinct()
    return labels


class Archive:
    """An open archive: its `header`, and its arrays by name."""

    def __init__(self, path: PathLike, members: zipfile.ZipFile) -> None:
        self.path, self.members = path, members
        if "header" not in self:
            raise ModelError(
                f"{path} was not saved by mdpkit. For arrays of your own, use numpy.load "
                "and MDP.from_arrays."
            )
        self.header: dict[str, Any] = json.loads(self.array("header", np.uint8, 1).tobytes())
        # No checksum covers a zip file's list of members, and some arrays are optional.
        if lost := [name for name in self.header.pop("members", ()) if name not in self]:
            raise ValueError(f"the array {lost[0]} is missing")

    def __contains__(self, name: str) -> bool:
        return f"{name}.npy" in self.members.namelist()

    def array(self, name: str, dtype: Any = None, ndim: int | None = None) -> NDArray[Any]:
        """Read an array, and check its type and its number of dimensions if they are given."""
        with self.members.open(f"{name}.npy") as member:
            array = np.lib.format.read_array(member, allow_pickle=False)
        if (dtype is not None and array.dtype != dtype) or ndim not in (None, array.ndim):
            raise ValueError(f"{name} has type {array.dtype} and shape {array.shape}")
        return array

    def expect(self, kind: str, version: int) -> None:
        """Raise unless the archive holds this kind of thing, in this or an earlier version."""
        if self.header["kind"] != kind:
            raise ModelError(f"{self.path} holds a saved {self.header['kind']}, not a {kind}.")
        if self.header["version"] not in range(1, version + 1):
            raise ModelError(
                f"{self.path} has format version {self.header['version']}, and this mdpkit reads "
                f"up to version {version}. Upgrade mdpkit."
            )


@contextmanager
def open_archive(path: PathLike) -> Iterator[Archive]:
    """Open an archive. In the block, a missing or malformed entry becomes a `ModelError`."""
    malformed = LookupError, TypeError, ValueError, AttributeError, OverflowError, RuntimeError
    with reading(path) as file:
        try:
            source = io.BytesIO(unpacked_bytes(path)) if is_gzipped(path) else file
            with zipfile.ZipFile(source) as members:
                unpacked = sum(member.file_size for member in members.infolist())
                check_growth(path, os.path.getsize(path), unpacked, "Save it without compression.")
                yield Archive(path, members)
        except ModelError:
            raise
        except (zipfile.BadZipFile, zlib.error, TokenError, SyntaxError, *malformed) as error:
            raise ModelError(f"Cannot read {path}: it is cut off or damaged ({error}).") from None


def write_archive(
    path: PathLike, kind: str, version: int, header: Mapping[str, Any], arrays: Mapping[str, Any]
) -> None:
    """Write JSON data and arrays, atomically. Arrays that are None are left out."""
    names = [name for name, array in arrays.items() if array is not None]
    text = json.dumps(
        {"kind": kind, "version": version, **header, "members": names}, separators=(",", ":")
    )
    arrays = {"header": np.frombuffer(text.encode(), np.uint8), **arrays}
    with writing(path) as file:
        if is_gzipped(path):
            # A zip file is written with seeks, which gzip does not allow.
            _write_members(buffer := io.BytesIO(), arrays)
            file.write(buffer.getbuffer())
        else:
            _write_members(file, arrays)


class Spool:
    """A vector that grows in a temporary file, and that `write_archive` takes like an array."""

    def __init__(self, dtype: Any, folder: PathLike) -> None:
        self.dtype, self.length = np.dtype(dtype), 0
        self.file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115

    def extend(self, entries: Any) -> None:
        """Add entries at the end."""
        self.file.write(np.ascontiguousarray(entries, self.dtype).data)
        self.length += len(entries)

    def move_to(self, member: IO[bytes]) -> None:
        """Write the vector in .npy format, and free its space."""
        header = {"descr": self.dtype.str, "fortran_order": False, "shape": (self.length,)}
        np.lib.format.write_array_header_1_0(member, header)
        with self.file:
            self.file.seek(0)
            shutil.copyfileobj(self.file, member, 2**22)


def _write_members(file: BinaryIO, arrays: Mapping[str, Any]) -> None:
    with zipfile.ZipFile(file, "w") as members:
        for name, array in arrays.items():
            if array is not None:
                entry = zipfile.ZipInfo(f"{name}.npy")
                end = file.tell() + _LOCAL_HEADER_WITH_ZIP64 + len(entry.filename) + 4
                padding = -end % _ALIGNMENT
                entry.extra = struct.pack("<HH", 0xFFFF, padding) + bytes(padding)
                with members.open(entry, "w", force_zip64=True) as member:
                    if isinstance(array, Spool):
                        array.move_to(member)
                    else:
                        np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)
