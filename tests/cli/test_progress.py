import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import numba
import pytest

from mdpkit.cli import messages
from mdpkit.runtime import progress
from tests.support import needs_signals


@pytest.mark.parametrize("is_terminal", [False, True])
def test_progress_goes_only_to_a_terminal(monkeypatch, capsys, is_terminal):
    monkeypatch.setattr(messages, "QUIET_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    with messages.showing_progress():
        for _ in range(2):
            numba.njit(lambda: 1)()
        progress.report("solving", 3, 10, "nearly")
    out, err = capsys.readouterr()
    assert (out, bool(err), "3/10" in err) == ("", is_terminal, is_terminal)
    assert err.count("Compiling") == is_terminal


@contextmanager
def in_a_terminal(line):
    import termios

    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 100))
    command = [sys.executable, "-m", "mdpkit", *line.split()]
    with open(screen, "rb", 0) as shown, subprocess.Popen(command, stderr=terminal) as process:
        os.close(terminal)
        try:
            yield process, shown
        finally:
            process.kill()


@needs_signals
def test_ctrl_c_stops_long_work_without_a_traceback():
    with in_a_terminal("learn cliff --steps 100000000000") as (process, shown):
        text = b""
        while b"%|" not in text:
            text += shown.read(4096)
        process.send_signal(signal.SIGINT)
        while b"Interrupted." not in text:
            text += shown.read(4096)
        assert process.wait(60) == 130
        assert b"Traceback" not in text
