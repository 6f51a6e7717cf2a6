"""Least-squares temporal-difference learning."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from mdpkit.compiling.structs import Struct, in_python
from mdpkit.errors import ModelError
from mdpkit.learning.rules.learner import Step
from mdpkit.learning.rules.prediction import Predictor
from mdpkit.learning.rules.settings import Running, number, rate
from mdpkit.learning.schedules import Schedule
from mdpkit.learning.storage import keys
from mdpkit.learning.values.tables import Values
from mdpkit.learning.values.traces import Trace
from mdpkit.models.rows import Floats
from mdpkit.runtime.randomness import Random

#: The matrix is dense, and is solved at each snapshot.
MOST_FEATURES = 5000


def solve_ridged(matrix: Floats, vector: Floats, ridge: float) -> np.ndarray:
    """Solve (A + εI) w = b, where ε is `ridge` times A's largest entry over the number of rows."""
    damping = ridge * np.abs(matrix).max(initial=0) / max(len(matrix), 1)
    try:
        return np.linalg.solve(matrix + damping * np.eye(len(matrix)), vector)
    except np.linalg.LinAlgError:
        return np.asarray(np.linalg.lstsq(matrix, vector)[0], float)


class _System(Struct):
    saved_keys = keys("matrix", "vector")

    @in_python
    def solve(self) -> None:
        # Features that have not occurred keep their initial weights.
        used = np.flatnonzero(self.matrix.any(1))
        residual = self.vector[used] - self.matrix[used] @ self.initial
        change = solve_ridged(self.matrix[np.ix_(used, used)], residual, self.ridge)
        self.v.weights[used] = self.initial[used] + change


@dataclass(frozen=True, kw_only=True)
class LSTD(Predictor):
    """Solves A w = b, with A = Σ z (x − γ x′)ᵀ, b = Σ z R and z ← ρ (γλ z + x).

    That is the fixed point of TD(λ) on the steps so far, reached with no step size (Bradtke and
    Barto 1996; Boyan 2002). The system is solved at each snapshot.

    Parameters
    ----------
    policy, behavior, initial, potential, features
        See `Predictor`.
    trace_decay : float or schedule
    ridge : float
        A small multiple of the identity, relative to A, that settles features which the data do not
        tell apart.

    Examples
    --------
    >>> import mdpkit as mk
    >>> loop = mk.MDP.from_rows([(0, "go", 1, 1, 3), (1, "go", 0, 1, 0)], discount=0.5)
    >>> mk.learn(loop, mk.LSTD(), steps=2).values.round(6)
    array([4., 2.])
    """

    trace_decay: Schedule = rate(0.0)
    ridge: float = number(1e-9, 0, math.inf)

    saved_keys = keys("system", "trace")

    def memory(self, q: Values, random: Random) -> dict[str, Any]:
        if q.space.finding:
            raise ModelError("LSTD needs features, or a simulator that lists its states.")
        if (size := len(q.weights)) > MOST_FEATURES:
            raise ModelError(
                f"LSTD keeps a dense matrix, and {size:,} features are more than its limit of "
                f"{MOST_FEATURES:,}. Use fewer, or TDC or TrueOnlineTD."
            )
        sums = {"matrix": np.zeros((size, size)), "vector": np.zeros(size)}
        system = _System(v=q, initial=q.weights.copy(), ridge=self.ridge, **sums)
        return super().memory(q, random) | {"system": system, "trace": Trace(q)}

    def update(self: Running, v: Values, step: Step) -> None:
        trace, system = self.trace, self.system
        trace.mark(v, step.state, 0, 1.0)
        trace.scale(self.given.ratio)
        for slot in range(trace.count):
            row, z = trace.indices[slot], trace.amounts[slot]
            system.vector[row] += z * step.reward
            for state, factor in ((step.state, z), (step.next_state, -z * step.discount)):
                for k in range(v.n_features(state)):
                    column, x = v.feature(state, 0, k)
                    system.matrix[row, column] += factor * x
        trace.spend(v, step, 0.0, self.trace_decay.at(step.visits))

    def estimate(self: Running, state: int, action: int) -> float:
        return 0.0

    def record(self: Running, log: Any) -> None:
        self.system.solve()
        log.extend(self.q.weights, self.q.n_weights())
