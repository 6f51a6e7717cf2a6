"""What each rank runs for the MPI tests: ``mpiexec -n N python -m tests.support.mpi_cases FOLDER``.

Every case is tried on the first one, two and four ranks. Each rank saves what happened to it.
"""

import json
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np

import mdpkit as mk
from mdpkit.planning.large import digests
from mdpkit.runtime import progress
from tests.support.computed import computed, random_tables, stored

FOLDER = Path(sys.argv[-1])
TABLES = random_tables()


def mapped(comm):
    return mk.solve(mk.load(FOLDER / "model.npz", comm=comm), comm=comm)


def on_the_fly(comm):
    return mk.solve(computed(TABLES, minimize=True), comm=comm, initial=5)


def only_own_rows(comm):
    """Rows that another rank owns are poisoned, in this rank's copy."""
    mdp = mk.load(FOLDER / "model.npz")
    rows, cuts = mdp.rows, mdp.rows.cuts(comm.size)
    own = slice(*rows.first_outcome[rows.first_pair[cuts[comm.rank : comm.rank + 2]]])
    poisoned = np.full_like(rows.probabilities, np.nan)
    poisoned[own] = rows.probabilities[own]
    poisoned.setflags(write=False)
    vars(mdp)["rows"] = rows._replace(probabilities=poisoned)
    # Only the comparison of the ranks' models looks at a sample of the others' rows.
    with patch.object(digests, "_SAMPLE", 0):
        return mk.solve(mdp, comm=comm)


def resumed(comm):
    """The checkpoint is the finished one of the run with fewer ranks, if there was one."""
    return mk.solve(computed(TABLES, minimize=True), comm=comm, checkpoint=FOLDER / "run.npz")


def fewer_states_than_ranks(comm):
    counts, successors = np.ones((1, 1), int), np.zeros((1, 1, 1), int)
    model = computed((counts, successors, np.ones((1, 1, 1)), np.ones((1, 1, 1))), discount=0.5)
    return mk.solve(model.stored(), comm=comm, initial=mk.solve(model, comm=comm).values)


def bad_sum(comm):
    tables = random_tables(gaps=False)
    tables[2][299, 2] /= 2
    return mk.solve(computed(tables), comm=comm)


def failure_in_mid_solve(comm):
    def fail(task, done, total, note):
        if done == 3 and comm.rank == comm.size - 1:
            raise OSError("the disk is on fire")

    with progress.listening(fail):
        return mk.solve(computed(TABLES), comm=comm)


def missing_file(comm):
    return mk.load(
        FOLDER / ("absent.npz" if comm.rank == comm.size - 1 else "model.npz"), comm=comm
    )


def damaged_file(comm):
    return mk.load(FOLDER / "damaged.npz", comm=comm)


def foreign_checkpoint(comm):
    return mk.solve(computed(TABLES), comm=comm, checkpoint=FOLDER / "run.npz")


def out_of_time(comm):
    return mk.solve(computed(TABLES), comm=comm, time_limit=1e-9)


def other_settings(comm):
    return mk.solve(computed(TABLES), comm=comm, tol=0.1 + comm.rank)


def other_rewards(comm):
    return mk.solve(stored((*TABLES[:3], TABLES[3] + comm.rank)), comm=comm)


def other_data(comm):
    return mk.solve(computed((*TABLES[:3], TABLES[3] + comm.rank)), comm=comm)


def far_goal(comm):
    """The value k steps from the end of a corridor is 2⁻ᵏ."""
    rows = [(k, a, max(k + a, 0), 1, 0) for k in range(1, 200) for a in (0, -1)]
    return mk.solve(mk.MDP.from_rows(rows, discount=0.5, terminal={0: 1}), comm=comm)


def outcome(case, comm):
    try:
        result = case(comm)
    except Exception as error:
        return {"error": f"{type(error).__name__}: {error}"}
    facts = {"values": result.values.tolist(), "policy": list(result.policy.items())}
    return facts | {"bound": result.error_bound, "iterations": result.iterations}


CASES = [mapped, on_the_fly, only_own_rows, resumed, fewer_states_than_ranks, bad_sum]
CASES += [failure_in_mid_solve, missing_file, damaged_file, foreign_checkpoint, out_of_time]
CASES += [other_settings, other_rewards, other_data, far_goal]

if __name__ == "__main__":
    from mpi4py import MPI

    world = MPI.COMM_WORLD
    groups = {size: world.Split(world.rank < size) for size in (1, 2, 4)}
    for size, group in groups.items():
        if world.rank < size:
            outcomes = {case.__name__: outcome(case, group) for case in CASES}
            (FOLDER / f"{size}-{world.rank}.json").write_text(json.dumps(outcomes))
