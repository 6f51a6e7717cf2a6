"""Running one measurement in a forked process (Linux), under caps on time and memory."""

import ctypes
import os
import pickle
import re
import resource
import select
import signal
from collections.abc import Callable
from pathlib import Path
from typing import Any

MEMORY_CAP = 18 * 2**30


def status(field: str) -> int:
    return int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0]) * 1024


def watch_memory() -> Callable[[], int]:
    """Return a function that gives the peak bytes in memory beyond those held now."""
    # Memory that was freed but kept would be used again without being counted.
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = status("VmRSS")
    return lambda: status("VmHWM") - before


def isolated(work: Callable[[], Any], seconds: float) -> Any:
    """Return what `work` returns in a child process, or the error if it fails or takes too long."""
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            hard = resource.getrlimit(resource.RLIMIT_AS)[1]
            cap = MEMORY_CAP if hard == resource.RLIM_INFINITY else min(hard, MEMORY_CAP)
            resource.setrlimit(resource.RLIMIT_AS, (cap, hard))
            try:
                result = work()
            except Exception as error:
                result = RuntimeError(f"{type(error).__name__}: {error}")
            with open(writer, "wb") as pipe:
                pickle.dump(result, pipe)
        finally:
            os._exit(0)
    os.close(writer)
    try:
        with open(reader, "rb") as pipe:
            if not select.select([pipe], [], [], seconds)[0]:
                return TimeoutError(seconds)
            data = pipe.read()
        return pickle.loads(data) if data else RuntimeError("crashed")
    finally:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
