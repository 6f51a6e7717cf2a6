import os
import signal
import subprocess
import sys

import numpy as np
import psutil
import pytest

import mdpkit as mk
from mdpkit.runtime.interruptible import interruptible
from tests.support import needs_signals

# Either call would take many minutes.
LONG_CALL = """
import sys, threading
import numpy as np
from scipy import optimize, sparse
from scipy.sparse.linalg import spsolve
from mdpkit.runtime.interruptible import interruptible

n, rng = 30_000, np.random.default_rng(0)
places = np.repeat(np.arange(n), 5), rng.integers(n, size=5 * n)
matrix = sparse.eye_array(n) - sparse.csc_array((np.full(5 * n, 0.19), places), (n, n))
threading.Timer(2, print, ["inside"], {"flush": True}).start()
try:
    if sys.argv[1] == "spsolve":
        interruptible(spsolve, matrix.tocsc(), rng.random(n))
    else:
        interruptible(optimize.linprog, np.ones(n), -matrix, -rng.random(n), bounds=(None, None))
except KeyboardInterrupt:
    sys.exit(130)
"""


def test_an_interruptible_call_behaves_as_a_plain_one():
    assert interruptible(int, "ff", base=16) == 255
    assert interruptible(os.write, 1, b"noise") == 5
    with pytest.raises(ValueError, match="invalid literal"):
        interruptible(int, "ff")
    with pytest.warns(RuntimeWarning, match="divide by zero"):
        assert interruptible(np.divide, 1.0, 0.0) == np.inf
    with pytest.raises(mk.Error, match="_exit ended with status 9"):
        interruptible(os._exit, 9)


@needs_signals
@pytest.mark.parametrize("call", ["spsolve", "linprog"])
def test_ctrl_c_ends_a_process_that_is_inside_a_library(call):
    command = [sys.executable, "-c", LONG_CALL, call]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            (worker,) = psutil.Process(process.pid).children()
            process.send_signal(signal.SIGINT)
            assert (process.wait(60), process.stderr.read()) == (130, b"")
            assert not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE
        finally:
            process.kill()
