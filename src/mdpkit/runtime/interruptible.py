"""Making a long library call that ignores Ctrl-C, such as a sparse factorisation, stoppable.

A thread would not do: it cannot be stopped, and SuperLU fails if Python exits under it.
"""

import os
import pickle
import subprocess
import sys
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

from mdpkit.errors import Error

R = TypeVar("R")


def interruptible(function: Callable[..., R], /, *arguments: Any, **keywords: Any) -> R:
    """Call a module's function in a process of its own, which Ctrl-C ends at once.

    Its result, error and warnings arrive as from a plain call. Starting the process and importing
    the library take some tenths of a second, so make a call that is sure to be short directly.
    """
    finished = subprocess.run(
        [sys.executable, "-P", "-m", __name__],
        input=pickle.dumps((function, arguments, keywords), pickle.HIGHEST_PROTOCOL),
        capture_output=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
    )
    if finished.returncode:
        raise Error(
            f"{function.__name__} ended with status {finished.returncode}, perhaps for lack of "
            f"memory. {finished.stderr.decode(errors='replace')}".strip()
        )
    result, error, cautions = pickle.loads(finished.stdout)
    for caution in cautions:
        warnings.warn(caution, stacklevel=2)
    if error is not None:
        raise error
    return result


def _serve() -> None:
    function, arguments, keywords = pickle.load(sys.stdin.buffer)
    result = failure = None
    with open(os.dup(1), "wb") as reply, warnings.catch_warnings(record=True) as cautions:
        # What the library prints must not become part of the reply.
        os.dup2(2, 1)
        try:
            result = function(*arguments, **keywords)
        except Exception as error:
            failure = error
        pickle.dump((result, failure, [caution.message for caution in cautions]), reply)


if __name__ == "__main__":
    _serve()
