"""Refusing work that cannot fit in memory, before the system has to kill it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from mdpkit.errors import ModelError

#: Needs below this many bytes are not worth a look at the machine.
SMALL = 2**27

_PROCESS = Path("/proc/self")

#: For each version of Linux's control groups: how /proc names the hierarchy that limits memory,
#: the file with a group's limit, and the lines of memory.stat that count what it cannot give up.
_VERSIONS = (
    ("", "cgroup2 ", "memory.max", "anon|shmem"),
    (
        r"[^:]*\bmemory\b[^:]*",
        r"cgroup .*\bmemory\b",
        "memory.limit_in_bytes",
        "total_rss|total_shmem",
    ),
)


def size_text(size: float) -> str:
    """Return a number of bytes for a message.

    >>> size_text(1.26e9), size_text(3e15)
    ('1.3 GB', '3,000.0 TB')
    """
    unit, name = (1e12, "TB") if size >= 1e12 else (1e9, "GB") if size >= 1e9 else (1e6, "MB")
    return f"{size / unit:,.1f} {name}"


def _groups(controllers: str, file_system: str) -> Iterator[Path]:
    """Yield the folders of this process's control group, and of those around it that it can see."""
    with suppress(OSError):
        own, mounts = ((_PROCESS / name).read_text() for name in ("cgroup", "mountinfo"))
        for group in re.findall(rf"(?m)^\d+:{controllers}:(.*)", own):
            # A container mounts only its own part of the hierarchy, which starts at `root`.
            for root, folder in re.findall(
                rf"(?m)^(?:\S+ ){{3}}(\S+) (\S+) .* - {file_system}", mounts
            ):
                if Path(group).is_relative_to(root):
                    inner = Path(group).relative_to(root)
                    yield from (folder / part for part in (inner, *inner.parents))


def _group_allowances() -> Iterator[int]:
    """Yield what is left to each control group that has a limit, such as a container."""
    for controllers, file_system, limit, counted in _VERSIONS:
        for group in _groups(controllers, file_system):
            with suppress(OSError, ValueError):
                used = re.findall(rf"(?m)^(?:{counted}) (\d+)", (group / "memory.stat").read_text())
                yield int((group / limit).read_text()) - sum(map(int, used))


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
