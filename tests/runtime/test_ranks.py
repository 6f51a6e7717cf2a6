import subprocess
import sys

import pytest

from tests.planning.large.test_mpi import MPIEXEC, pytestmark  # noqa: F401
from tests.support import needs_signals

JOB = """
import signal, sys, time
from mpi4py import MPI
from mdpkit.runtime import ranks

class Interrupted:
    '''Ctrl-C reaches rank 1 just as the others enter a call that MPI cannot leave.'''
    def __getattr__(self, name):
        if name == "allgather" and MPI.COMM_WORLD.rank == 1 and inside:
            signal.raise_signal(signal.SIGINT)
            time.sleep(float(sys.argv[1]))
        return getattr(MPI.COMM_WORLD, name)

ranks._GRACE, inside, group = float(sys.argv[2]), False, ranks.Ranks(Interrupted())
try:
    with group.together(), group.together():
        while inside := True:
            group.gather(None)
except KeyboardInterrupt:
    inside = False
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    sys.stdout.write(str(sum(group.gather(1))))
"""


def launch(busy, grace):
    command = [MPIEXEC, "-n", "3", sys.executable, "-c", JOB, str(busy), str(grace)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


@needs_signals
@pytest.mark.parametrize(("busy", "grace", "printed"), [(0, 60, "333"), (600, 0.1, "")])
def test_ctrl_c_on_one_rank_stops_all(busy, grace, printed):
    finished = launch(busy, grace)
    assert "".join(line for line in finished.stdout.split() if line == "333") == printed
    assert (finished.returncode == 0) == bool(printed)
