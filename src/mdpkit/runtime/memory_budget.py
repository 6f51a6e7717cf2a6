"""Refusing work that cannot fit in memory, before the system has to kill it."""

import re
from contextlib import suppress
from pathlib import Path

from mdpkit.errors import ModelError

#: Needs below this many bytes are not worth a look at the machine.
SMALL = 2**27

_GROUPS = Path("/sys/fs/cgroup")


def size_text(size: float) -> str:
    """Return a number of bytes for a message.

    >>> size_text(1.26e9), size_text(3e15)
    ('1.3 GB', '3,000.0 TB')
    """
    unit, name = (1e12, "TB") if size >= 1e12 else (1e9, "GB") if size >= 1e9 else (1e6, "MB")
    return f"{size / unit:,.1f} {name}"


def _group_allowances() -> list[int]:
    """What is left to the Linux control groups around this process, such as a container."""
    left = []
    with suppress(OSError):
        for name in re.findall(r"^0::/(.*)", Path("/proc/self/cgroup").read_text(), re.MULTILINE):
            for group in (Path(name), *Path(name).parents):
                with suppress(OSError, ValueError, IndexError):
                    limit = int((_GROUPS / group / "memory.max").read_text())
                    # Cached files count as used too, but they are given up on demand.
                    used = (_GROUPS / group / "memory.stat").read_text()
                    left.append(limit - int(re.findall(r"^anon (\d+)", used, re.MULTILINE)[0]))
    return left


def available() -> int:
    """Return how many more bytes this process can hold."""
    import psutil

    left = [psutil.virtual_memory().available, *_group_allowances()]
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        if (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            left.append(limit - process.memory_info().vms)
    return max(0, min(left))


def require(size: float, work: str, way_out: str) -> None:
    """Raise unless `size` more bytes fit in memory."""
    if size > SMALL and size > (left := available()):
        raise ModelError(
            f"{work} needs about {size_text(size)} of memory, and {size_text(left)} is available. "
            + way_out
        )
