"""The peers' discounted solvers. Each function prepares a workload and returns its methods.

A method runs once and returns a function that fetches the values, so that turning arrays into the
lists that mdpsolver and Storm take, and their answers back, is never on their clock.
"""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from benchmarks.workloads import Workload

Methods = dict[str, Callable[[], Callable[[], Any]]]

TOLERANCE = 1e-6


def quantecon(w: Workload) -> Methods:
    from quantecon.markov import DiscreteDP

    def solve(arguments: tuple[Any, ...], method: str, k: int = 20) -> Callable[[], Any]:
        # Its epsilon is twice the error of the values. Policy iteration may cycle on ties.
        limit = 10**7 if method == "mpi" else 40
        result = DiscreteDP(*arguments).solve(method, epsilon=2 * TOLERANCE, max_iter=limit, k=k)
        return lambda: result.v

    forms = {"": (w.rewards, w.transitions, w.discount, w.states, w.actions)}
    n_states = w.transitions.shape[1]
    n_actions = int(w.actions.max()) + 1
    if n_states**2 * n_actions <= max(4 * w.transitions.nnz, 10**6):
        rewards = np.full((n_states, n_actions), -np.inf)
        dense = np.zeros((n_states, n_actions, n_states))
        rewards[w.states, w.actions], dense[w.states, w.actions] = (
            w.rewards,
            w.transitions.toarray(),
        )
        forms["dense "] = (rewards, dense, w.discount)
    methods: Methods = {}
    for form, arguments in forms.items():
        methods |= {f"{form}MPI {k}": partial(solve, arguments, "mpi", k) for k in (20, 4, 100)}
        methods[f"{form}PI"] = partial(solve, arguments, "pi")
    return methods


def _first_pairs(w: Workload) -> np.ndarray:
    return np.searchsorted(w.states, np.arange(w.transitions.shape[1] + 1))


def mdpsolver(w: Workload) -> Methods:
    import mdpsolver

    def split(items: list[Any], bounds: np.ndarray) -> list[Any]:
        return [items[a:b] for a, b in pairwise(bounds.tolist())]

    matrix, states, model = w.transitions, _first_pairs(w), mdpsolver.model()
    model.mdp(
        discount=w.discount,
        rewards=split(w.rewards.tolist(), states),
        tranMatProbs=split(split(matrix.data.tolist(), matrix.indptr), states),
        tranMatColumns=split(split(matrix.indices.tolist(), matrix.indptr), states),
    )

    def solve(**settings: Any) -> Callable[[], Any]:
        model.solve(tolerance=TOLERANCE, makeFinalCheck=False, **settings)
        return model.getValueVector

    return {
        "MPI 100": partial(solve, algorithm="mpi"),
        "MPI 5": partial(solve, algorithm="mpi", parIterLim=5),
        "MPI Gauss-Seidel": partial(solve, algorithm="mpi", update="gs", parallel=False),
    }


def storm(w: Workload) -> Methods:
    import stormpy
    from stormpy.developer import storage

    matrix, (n_pairs, n_states) = w.transitions.tocoo(), w.transitions.shape
    builder = storage.SparseMatrixBuilder[float](
        rows=n_pairs,
        columns=n_states,
        entries=matrix.nnz,
        has_custom_row_grouping=True,
        row_groups=n_states,
    )
    entries = (column.tolist() for column in (matrix.row, matrix.col, matrix.data))
    builder.add_next_values(*entries, _first_pairs(w)[:-1].tolist())
    labels = storage.StateLabeling(n_states)
    labels.add_label("init")
    labels.add_label_to_state("init", 0)
    rewards = storage.SparseRewardModel[float](
        optional_state_action_reward_vector=w.rewards.tolist()
    )
    parts = storage.SparseModelComponents[float](builder.build(), labels, {"": rewards})
    model = storage.SparseMdp[float](parts)
    query = stormpy.parse_properties(f"Rmax=? [Cdiscount={w.discount}]")[0]

    def solve() -> Callable[[], Any]:
        environment = stormpy.Environment()
        settings = environment.solver().min_max()
        settings.precision = stormpy.Rational(TOLERANCE)
        settings.relative_termination_criterion = False
        result = stormpy.model_checking(model, query, environment=environment)
        return result.get_finite_value_vector

    return {"VI": solve}


def scipy(w: Workload) -> Methods:
    """Inexact policy iteration: Krylov steps on the policy's rows, less the constant mode."""
    from scipy.sparse import linalg

    matrix, starts, discount = w.transitions, _first_pairs(w)[:-1], w.discount
    n, pairs = len(starts), np.arange(len(w.rewards))

    def solve(krylov: Callable[..., Any]) -> Callable[[], Any]:
        values = np.zeros(n)
        while True:
            q = w.rewards + discount * (matrix @ values)
            best = np.maximum.reduceat(q, starts)
            change = best - values
            if not np.ptp(change) * discount / (1 - discount) > 2 * TOLERANCE:
                return lambda: best + discount / (1 - discount) * (change.min() + change.max()) / 2
            policy = np.minimum.reduceat(np.where(q == best[w.states], pairs, len(q)), starts)
            chain = discount * matrix[policy]
            deflated = linalg.LinearOperator(
                (n, n), lambda x, chain=chain: x - chain @ x + discount * x.mean(), dtype=float
            )
            values += krylov(deflated, change - change.mean(), rtol=0.03)[0]

    return {"BiCGSTAB": partial(solve, linalg.bicgstab), "GMRES": partial(solve, linalg.gmres)}


PEERS = {"QuantEcon": quantecon, "SciPy": scipy, "mdpsolver": mdpsolver, "Storm": storm}

#: The peers that work on the arrays as they are, and keep no state between solves.
ON_ARRAYS = "QuantEcon", "SciPy"
