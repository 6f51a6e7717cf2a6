"""Writing files so that a crash or a full disk never damages the previous version."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from mdpkit.errors import ModelError

PathLike = str | os.PathLike[str]


def check_writable(path: PathLike) -> None:
    """Raise unless `path` can be written, so that long work is not done in vain."""
    target = Path(path).resolve()
    if target.is_dir():
        raise ModelError(f"Cannot write {path}: it is a folder.")
    if not target.parent.is_dir():
        raise ModelError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    if not all(os.access(p, os.W_OK) for p in (target.parent, target) if p.exists()):
        raise ModelError(f"Cannot write {path}: permission denied.")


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
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        kept = "The old file is unchanged. " if target.exists() else ""
        raise ModelError(
            f"Cannot write {path}: {os.strerror(error.errno)}. {kept}"
            "Free some space, or save to another disk."
        ) from None
    finally:
        draft.unlink(missing_ok=True)
