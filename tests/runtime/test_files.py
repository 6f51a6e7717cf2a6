import errno

import pytest

import mdpkit as mk
from mdpkit.runtime.files import atomic_write


def test_a_full_disk_leaves_the_old_file_whole(tmp_path):
    path = tmp_path / "policy.csv"
    path.write_text("old")
    with pytest.raises(mk.ModelError, match=r"policy.csv: No space"), atomic_write(path) as file:
        file.write(b"half of the new")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("policy.csv", "old")]
