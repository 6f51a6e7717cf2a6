"""Storm's sound methods for reaching a target, and its engine for several objectives."""

import gzip
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

import mdpkit as mk
from benchmarks import harness
from benchmarks.peers import Methods

SOUND = {
    "topological": "TOPOLOGICAL",
    "OVI": "OPTIMISTIC_VALUE_ITERATION",
    "SVI": "SOUND_VALUE_ITERATION",
    "II": "INTERVAL_ITERATION",
    "PI": "POLICY_ITERATION",
}


@cache
def read(path: Path) -> tuple[float, Any]:
    """Return the time that Storm takes to read a file, unpacked beforehand, and the model."""
    import stormpy

    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    with tempfile.NamedTemporaryFile(suffix=".drn") as file:
        file.write(data)
        file.flush()
        load = partial(stormpy.build_model_from_drn, file.name)
        return harness.median_time(load, 0.1), load()


def build(mdp: mk.MDP, start: int, rewards: dict[str, np.ndarray] | None = None) -> Any:
    """Return a model with `rewards` for each pair, or 1 in "steps", until an "end" state."""
    from scipy import sparse
    from stormpy.developer import storage

    rows, n, ends = mdp.rows, len(mdp.states), np.flatnonzero(mdp.is_terminal)
    moves = sparse.csr_array(
        (rows.probabilities, rows.successors.astype(np.int64), rows.first_outcome),
        (len(rows.rewards), n),
    )
    owners = np.append(rows.pair_states(), ends)
    order = np.argsort(owners, kind="stable")
    matrix = sparse.vstack([moves, sparse.eye_array(n, format="csr")[ends]], "csr")[order]
    matrix.sum_duplicates()
    entries = matrix.tocoo()
    builder = storage.SparseMatrixBuilder[float](
        rows=len(owners), columns=n, entries=matrix.nnz, has_custom_row_grouping=True, row_groups=n
    )
    builder.add_next_values(
        *(column.tolist() for column in (entries.row, entries.col, entries.data)),
        np.searchsorted(owners[order], np.arange(n)).tolist(),
    )
    labels = storage.StateLabeling(n)
    for label, states in ("init", [start]), ("end", ends.tolist()):
        labels.add_label(label)
        for state in states:
            labels.add_label_to_state(label, state)
    paid = {
        name: storage.SparseRewardModel[float](
            optional_state_action_reward_vector=np.pad(amounts, (0, len(ends)))[order].tolist()
        )
        for name, amounts in (rewards or {"steps": np.ones(len(rows.rewards))}).items()
    }
    parts = storage.SparseModelComponents[float](builder.build(), labels, paid)
    return storage.SparseMdp[float](parts)


def sound_methods(model: Any, direction: str, target: str, reward: str, tol: float) -> Methods:
    """Return the methods for one query. Each gives the value of the initial state."""
    import stormpy

    kind = f'R{{"{reward}"}}' if reward else "P"
    query = stormpy.parse_properties(f'{kind}{direction}=? [F "{target}"]')[0]
    return _methods(model, query, tol, relative=False)


def sound_methods_of(path: Path, constants: str, text: str) -> Methods:
    """The same for a PRISM query or a JANI property's name, at Storm's default accuracy."""
    import stormpy

    if path.suffix == ".jani":
        program, queries = stormpy.parse_jani_model(str(path))
        queries = [query for query in queries if query.get_name() == text]
    else:
        program = stormpy.parse_prism_program(str(path))
        queries = stormpy.parse_properties(text, program)
    program, queries = stormpy.instantiate_constants(program, constants.replace(" ", ","), queries)
    return _methods(stormpy.build_model(program, queries), queries[0], 1e-6, relative=True)


def _methods(model: Any, query: Any, tol: float, relative: bool) -> Methods:
    import stormpy

    def solve(method: str) -> Callable[[], float]:
        environment = stormpy.Environment()
        solver = environment.solver()
        solver.force_soundness = True
        solver.min_max().method = getattr(type(solver.min_max().method), method)
        for settings in solver.min_max(), solver.native():
            settings.precision = stormpy.Rational(tol)
            settings.relative_termination_criterion = relative
        result = stormpy.model_checking(model, query, environment=environment)
        return lambda: float(result.get_value(model.initial_states[0]))

    return {name: partial(solve, method) for name, method in SOUND.items()}


def trade_off(model: Any, limit: float | None, precision: float) -> Any:
    """Return the most "reward" with "spend" up to a limit, or with none the corners of both."""
    import stormpy

    stormpy.developer.set_log_level(stormpy.developer.LogLevel.ERR)
    spend = "min=?" if limit is None else f"<={limit:.15f}"
    query = stormpy.parse_properties(f'multi(R{{"reward"}}max=? [C], R{{"spend"}}{spend} [C])')[0]
    environment = stormpy.Environment()
    environment.modelchecker().multi().precision = stormpy.Rational(precision)
    result = stormpy.model_checking(model, query, environment=environment)
    if limit is None:
        return np.array(result.get_under_approximation().vertices)
    return float(result.get_value(model.initial_states[0]))
