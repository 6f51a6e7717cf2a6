import pytest

import mdpkit as mk
from mdpkit.runtime import memory_budget

V1 = "5:cpu,memory:", "cgroup cgroup rw,cpu,memory", "memory.limit_in_bytes", 2**63 - 4096
V2 = "0::", "cgroup2 cgroup2 rw", "memory.max", "max"
STAT = "cache 9000\nrss 1\ntotal_rss 70\ntotal_rss_huge 50\ntotal_shmem 30\n"
STAT += "anon 70\nanon_thp 50\nfile 9000\nshmem 30\n"


@pytest.mark.parametrize("version", [V1, V2])
@pytest.mark.parametrize("root", ["/", "/docker/abc"])
@pytest.mark.parametrize("limited", ["", "job", "job/step"])
def test_the_limit_of_any_group_around_us_counts(tmp_path, monkeypatch, version, root, limited):
    line, file_system, limit_file, unlimited = version
    mount = tmp_path / "mount"
    for group in ("", "job", "job/step", "other"):
        (mount / group).mkdir()
        limit = {limited: 5000, "other": 200}.get(group, unlimited)
        (mount / group / limit_file).write_text(f"{limit}\n")
        (mount / group / "memory.stat").write_text(STAT)
    (tmp_path / "cgroup").write_text(f"7:pids:/other\n{line}{root.rstrip('/')}/job/step\n")
    (tmp_path / "mountinfo").write_text(f"40 36 0:36 {root} {mount} rw shared:9 - {file_system}\n")
    monkeypatch.setattr(memory_budget, "_PROCESS", tmp_path)
    assert memory_budget.available() == 5000 - 70 - 30
    with pytest.raises(mk.ModelError, match=r"Sorting needs about 1\.0 GB"):
        memory_budget.require(1e9, "Sorting", "Sort less.")
