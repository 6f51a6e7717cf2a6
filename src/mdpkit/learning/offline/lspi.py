"""Least-squares policy iteration: a policy from a log, with no environment at hand."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.learning.engine.session import Plan, Session
from mdpkit.learning.environments.kinds import task_of
from mdpkit.learning.environments.task import Task
from mdpkit.learning.offline.estimate import as_logged, refuse_never_left
from mdpkit.learning.offline.logs import Observed, read_log
from mdpkit.learning.rules.learner import Rule
from mdpkit.learning.rules.lstd import solve_ridged
from mdpkit.learning.runs.estimates import Estimates
from mdpkit.learning.runs.reader import Reader
from mdpkit.learning.values.features.aggregation import Aggregation
from mdpkit.learning.values.features.base import as_points
from mdpkit.learning.values.features.custom import Features
from mdpkit.learning.values.linear import feature_map
from mdpkit.models.building.alignment import is_labelled
from mdpkit.models.labels import Labels
from mdpkit.models.rows import Floats, Ints
from mdpkit.models.settings import real, whole
from mdpkit.models.simulator import Simulator
from mdpkit.runtime.interruptible import interruptible
from mdpkit.runtime.progress import report

#: Up to this many weights in use the system is solved as a dense one.
MOST_DENSE = 3000
#: From this many entries on, a sparse solve may take so long that Ctrl-C must be able to stop it.
LONG_SOLVE = 1_000_000


class Fit(Estimates):
    """What `lspi` returns: action values and their greedy policy, read as those of a `Run` are.

    Attributes
    ----------
    iterations : int
    converged : bool
        Whether the policy stopped changing. With features it may cycle among a few instead.
    """

    iterations: int
    converged: bool

    def to_dict(self) -> dict[str, Any]:
        """Return plain data, which `json` can write."""
        facts = {"iterations": self.iterations, "converged": self.converged}
        return facts | super().to_dict()

    def __repr__(self) -> str:
        end = "the policy is stable" if self.converged else "the policy was still changing"
        return (
            f"LSPI with {len(self._recorded):,} weights: {end} after {self.iterations} iterations"
        )


@dataclass(frozen=True, kw_only=True)
class _Holder(Rule):
    """Carries the features. It never runs."""


def _task_of_log(log: Observed, features: Any, discount: Any, minimize: bool) -> Task:
    """Describe the environment as far as the log shows it."""
    options: dict[str, Any] = {"discount": discount, "minimize": minimize or log.is_cost}
    if isinstance(features, Features) and not callable(features.source):
        rows = features.source
        labels = rows.index if is_labelled(rows) else range(rows.shape[0])
        options["states"] = [as_logged(label, log.states) for label in labels]
    elif features is None or (
        isinstance(features, Aggregation) and not isinstance(features.groups, int)
    ):
        options["states"] = log.states
    elif not isinstance(features, Features):
        points = as_points(log.states)
        low, high = points.min(0), points.max(0)
        options["bounds"] = np.stack([low, np.where(high > low, high, low + 1)], 1)
    tried: dict[Any, list[Any]] = {}
    if features is None:
        for state, action in np.unique(np.stack([log.state, log.action], 1), axis=0).tolist():
            tried.setdefault(log.states[state], []).append(log.actions[action])
    actions = (lambda state: tried.get(state, [])) if tried else log.actions
    first = log.states[log.state[0]]
    return task_of(Simulator(lambda rng: first, lambda *_: (first, 0, True), actions, **options))


def _positions(known: Labels, labels: list[Any], needed: Ints) -> Ints:
    """Return where the log's labels are among the environment's; a file's labels are text."""
    from mdpkit.models.building.tables.table import text_of

    by_text = {} if all(x in known for x in labels) else {text_of(x): x for x in known}
    positions = np.zeros(len(labels), np.int64)
    for k in np.unique(needed).tolist():
        label = labels[k] if labels[k] in known else by_text.get(labels[k], labels[k])
        positions[k] = known.index(label)
    return positions


def _design(session: Session, log: Observed) -> tuple[Any, np.ndarray]:
    """Return the features of each of the log's states, and which actions are available in it."""
    from scipy.sparse import csr_array

    q, space, n = session.q, session.space, len(log.states)
    needed = np.concatenate([log.state, log.successor[~log.ended]])
    available = np.ones((n, len(space.action_labels)), bool)
    if space.anonymous:
        filler = log.states[needed[0]]
        used = np.isin(np.arange(n), needed)
        indices, x, size = q.basis.of(
            [s if u else filler for s, u in zip(log.states, used, strict=True)]
        )
    else:
        places = _positions(space.states, log.states, needed)
        table = np.zeros((space.n_states, available.shape[1]), bool)
        table[np.arange(space.n_states).repeat(np.diff(space.first_pair)), space.pair_actions] = (
            True
        )
        available = table[places]
        indices, x, size = q.basis.indices[places], q.basis.x[places], q.basis.size
    first = np.arange(n + 1) * x.shape[1]
    matrix = csr_array((x.ravel().copy(), indices.ravel().copy(), first), shape=(n, size))
    matrix.eliminate_zeros()
    return matrix, available


def _by_action(features: Any, actions: Ints, width: int) -> Any:
    """Return x(s, a): each row's features, moved to the column of its action."""
    from scipy.sparse import csr_array

    columns = features.indices.astype(np.int64) * width + actions.repeat(np.diff(features.indptr))
    shape = features.shape[0], features.shape[1] * width
    return csr_array((features.data, columns, features.indptr), shape=shape)


def _solve(matrix: Any, vector: Floats, ridge: float) -> Floats:
    from scipy.sparse import eye_array
    from scipy.sparse.linalg import spsolve

    if (size := len(vector)) <= MOST_DENSE:
        return solve_ridged(matrix.toarray(), vector, ridge)
    ridged = (matrix + ridge * abs(matrix).max() / size * eye_array(size)).tocsc()
    if ridged.nnz < LONG_SOLVE:
        return spsolve(ridged, vector)
    return interruptible(spsolve, ridged, vector)


def lspi(
    log: Any,
    features: Any = None,
    *,
    discount: float | None = None,
    env: Any = None,
    minimize: bool = False,
    iterations: int = 50,
    max_iterations: int | None = None,
    ridge: float = 1e-6,
    columns: Mapping[str, Any] | None = None,
    **layout: Any,
) -> Fit:
    """Least-squares policy iteration on logged transitions (Lagoudakis and Parr 2003).

    Each iteration solves Σ x (x − γ x′)ᵀ w = Σ x R, where x′ belongs to the next state and the
    action that the previous weights prefer there.

    Parameters
    ----------
    log, columns, decimal, encoding, sheet
        As for `estimate`. States in rows may be arrays, and a `trajectory` is a log.
    features : optional
        As for `Learner`. By default, a table.
    discount, minimize
        See `MDP`.
    env : optional
        The environment, for its states, actions, bounds and discount. It is not run. Without it,
        these are what the log shows.
    iterations, max_iterations : int
        The most that are made, by either name.
    ridge : float
        See `LSTD`.

    Examples
    --------
    >>> log = [("ok", "run", 5, "worn"), ("worn", "run", 1, "worn"), ("worn", "fix", -1, "ok")]
    >>> fit = lspi(log, discount=0.9)
    >>> fit.action("worn"), round(fit.value("ok"), 2)
    ('fix', 21.58)
    """
    from scipy.sparse import eye_array

    seen, features = read_log(log, columns, **layout), feature_map(features)
    if max_iterations is not None:
        iterations = whole("max_iterations", max_iterations, 1)
    iterations, ridge = whole("iterations", iterations, 1), real("ridge", ridge, 0)
    task = (
        task_of(env, discount)
        if env is not None
        else _task_of_log(seen, features, discount, minimize)
    )
    if (minimize or seen.is_cost) and task.sign > 0:
        raise ModelError("The log holds costs, and env pays rewards. Make the two agree.")
    if features is None:
        task = task.world.tabular(task)
    if features is None and task.states is None:
        raise ModelError("This environment does not list its states, so lspi needs features.")
    basis = Features(eye_array(len(task.states or ()))) if features is None else features
    session = Session(task, _Holder(features=basis), Plan("step", 1))
    x, available = _design(session, seen)
    width = available.shape[1]
    taken = _positions(Labels(session.space.action_labels, "action"), seen.actions, seen.action)
    if not (allowed := available[seen.state, taken[seen.action]]).all():
        row = int(allowed.argmin())
        state, action = seen.states[seen.state[row]], seen.actions[seen.action[row]]
        raise ModelError(
            f"The log takes action {action!r} in state {state!r}, where it is not available."
        )
    stuck = ~seen.ended & ~available[seen.successor].any(1)
    if stuck.any() and env is None:
        states = [seen.states[k] for k in np.unique(seen.successor[stuck])]
        raise refuse_never_left(states, "Mark the steps that end an episode, or drop them.")

    goes_on = np.flatnonzero(~seen.ended & ~stuck)
    now, ahead = _by_action(x[seen.state], taken[seen.action], width), seen.successor[goes_on]
    used = np.unique(now.indices)
    now, x_ahead = now[:, used], x[ahead]
    gram, vector, going = now.T @ now, now.T @ (task.sign * seen.reward), now[goes_on].T
    weights, choices, met = np.zeros(x.shape[1] * width), available.argmax(1), set()
    for iteration in range(1, iterations + 1):
        met.add(choices[ahead].tobytes())
        following = _by_action(x_ahead, choices[ahead], width)[:, used]
        weights[used] = _solve(gram - task.discount * (going @ following), vector, ridge)
        values = np.where(available, x @ weights.reshape(-1, width), -np.inf)
        # An action gives way only to one that is better by more than rounding.
        held, best = values[np.arange(len(values)), choices], values.max(1)
        changes = best > held + 1e-10 * np.abs(weights).max()
        choices = np.where(changes, values.argmax(1), choices)
        report("iterating", iteration, iterations)
        if choices[ahead].tobytes() in met:
            break
    fit = Fit(Reader(session), weights)
    fit.iterations, fit.converged = iteration, not changes[ahead].any()
    return fit
