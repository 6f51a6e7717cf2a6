"""Saving a model that is never whole in memory."""

import shutil
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.formats.npz.container import Spool, write_archive
from mdpkit.formats.npz.mdp import ROWS, VERSION, header_of
from mdpkit.models.building.alignment import by_label, is_labelled, same_rows
from mdpkit.models.building.arguments import checked_discount, numbers, start_distribution
from mdpkit.models.building.assembly import MOST_STATES
from mdpkit.models.building.validation import Namer, inspect, repaired_probabilities
from mdpkit.models.computed.model import ComputedMDP
from mdpkit.models.labels import Labels, counted_or_listed
from mdpkit.models.rows import Floats, Ints, Rows, make_rows, offsets
from mdpkit.models.settings import flag, whole
from mdpkit.runtime.files import PathLike, check_writable
from mdpkit.runtime.memory_budget import size_text

_NO_ROWS = make_rows([0], [0], [], [], [])


class ModelWriter:
    """Writes a model to an .npz file a block of rows at a time, for `load` with ``mmap=True``.

    Use it in a ``with`` block; the file appears, whole, when that ends without an error. Rows wait
    in temporary files beside it. A state that gets no rows is terminal.

    Parameters
    ----------
    path : str or path
    states, actions : int or sequence
        Their number, or their labels.
    discount, minimize, start, normalize
        As for `MDP`.

    Examples
    --------
    >>> import mdpkit as mk, tempfile
    >>> folder = tempfile.TemporaryDirectory()
    >>> with ModelWriter(f"{folder.name}/model.npz", 2, ["stay", "go"], discount=0.9) as writer:
    ...     writer.add([0, 0], [0, 1], [[1, 0], [0.5, 0.5]], [1, 2])
    ...     writer.add([1], [0], [[0, 1]], [0])
    >>> mk.load(writer.path)
    MDP with 2 states, 3 state-action pairs and 4 transitions, discount 0.9
    >>> folder.cleanup()
    """

    time_limit, must_terminate = None, False

    def __init__(
        self,
        path: PathLike,
        states: int | Sequence[Hashable],
        actions: int | Sequence[Hashable],
        *,
        discount: float | None = None,
        minimize: bool = False,
        start: Any = None,
        normalize: bool = False,
    ) -> None:
        if Path(path).suffix.lower() != ".npz":
            raise ModelError(f"Cannot write {path} in blocks: the name must end in .npz.")
        check_writable(path)
        self.path, self.states = path, counted_or_listed(states, "state")
        self.action_labels: Labels = counted_or_listed(actions, "action")
        whole("The number of states", len(self.states), 1, MOST_STATES)
        self.discount, self.minimize = checked_discount(discount), flag("minimize", minimize)
        self.start = start_distribution(self.states, start)
        self._normalize, self._header = flag("normalize", normalize), header_of(self)
        types = ROWS | {"pair_actions": np.int32, "outcome_rewards": np.float64}
        folder = Path(path).resolve().parent
        self._spools = {name: Spool(dtype, folder) for name, dtype in types.items()}
        self._spools["first_outcome"].extend([0])
        self._last_pair = -1
        #: The latest state's pairs, while all are forbidden: the next block may go on with it.
        self._forbidden: Ints = np.empty(0, np.int64)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type | None, *_: Any) -> None:
        spools, n = self._spools, len(self.states)
        try:
            if failure is None:
                self._write_with_dead_ends(self._forbidden[:0], _NO_ROWS, self._forbidden)
                spools["first_pair"].extend(
                    np.full(n + 1 - spools["first_pair"].length, spools["rewards"].length)
                )
                arrays = {**spools, "final_values": np.zeros(n), "start": self.start}
                if not spools["outcome_rewards"].length:
                    del arrays["outcome_rewards"]
                write_archive(self.path, "MDP", VERSION, self._header, arrays)
        finally:
            for spool in spools.values():
                spool.file.close()

    def _name(self, pair: int) -> str:
        state, action = divmod(int(pair), len(self.action_labels))
        return f"action {self.action_labels[action]!r} in state {self.states[state]!r}"

    def _pairs(self, states: Any, actions: Any, count: int) -> Ints:
        """Return ``state * n_actions + action`` for each row, once they are seen to be in order."""
        positions = []
        for given, labels in ((states, self.states), (actions, self.action_labels)):
            column = np.asarray(given)
            if column.shape != (count,) or (count and column.dtype.kind not in "iu"):
                raise ModelError(
                    f"The {labels.kind}s must be {count:,} integers, one for each row."
                )
            for stray in column[(column < 0) | (column >= len(labels))][:1]:
                raise ModelError(
                    f"There is no {labels.kind} number {stray}: there are {len(labels):,}."
                )
            positions.append(column.astype(np.int64))
        pairs = np.append(self._last_pair, positions[0] * len(self.action_labels) + positions[1])
        for k in np.flatnonzero(pairs[1:] <= pairs[:-1])[:1]:
            raise ModelError(
                f"The row of {self._name(pairs[k + 1])} follows that of {self._name(pairs[k])}. "
                "Add each pair once, in order of state and then of action."
            )
        return pairs[1:]

    def add(self, states: Any, actions: Any, transitions: Any, rewards: Any) -> None:
        """Validate some rows and write them. Rows must come in order of state, then of action.

        Parameters
        ----------
        states, actions : array of int
            For each row, the positions of its state and its action.
        transitions : sparse or dense matrix of shape (rows, all states)
        rewards : array of shape (rows,)
            As in `MDP`, −inf (a cost of +inf) makes an action unavailable.
        """
        from scipy import sparse

        transitions, states, actions, rewards = same_rows(
            {"transitions": transitions, "states": states, "actions": actions, "rewards": rewards}
        )
        if is_labelled(transitions):
            frame = transitions.reset_index(drop=True)
            transitions = by_label(frame, "transitions", range(len(frame)), self.states)
        dense = not sparse.issparse(transitions)
        matrix = np.atleast_2d(numbers(transitions, "probabilities")) if dense else transitions
        rewards, n = numbers(rewards, "rewards"), len(self.states)
        if rewards.ndim != 1 or matrix.shape != (len(rewards), n):
            raise ModelError(
                f"Each reward needs a row of {n:,} probabilities, but the rewards have shape "
                f"{rewards.shape} and the transitions {matrix.shape}."
            )
        pairs, matrix = self._pairs(states, actions, len(rewards)), sparse.csr_array(matrix)
        forbidden, available = rewards == self._worst, pairs
        if forbidden.any():
            available, matrix, rewards = pairs[~forbidden], matrix[~forbidden], rewards[~forbidden]
        if not matrix.data.all():
            matrix = matrix.copy()
            matrix.eliminate_zeros()
        rows = make_rows([0, len(rewards)], matrix.indptr, matrix.indices, matrix.data, rewards)
        if not inspect(rows, n)[0]:
            names = Namer(lambda row: self._name(available[row]), None, True, True)
            repaired, _ = repaired_probabilities(rows, None, n, names, self._normalize, 0.0)
            rows = rows._replace(probabilities=repaired)
        if len(pairs):
            self._last_pair = int(pairs[-1])
            self._write_with_dead_ends(available, rows, self._dead(pairs[forbidden], available))

    @property
    def _worst(self) -> float:
        return np.inf if self.minimize else -np.inf

    def _dead(self, forbidden: Ints, available: Ints) -> Ints:
        """Return the pairs of the states that are now known to have no available action."""
        width, pairs = len(self.action_labels), np.append(self._forbidden, forbidden)
        if not len(pairs):
            return pairs
        last_written = self._spools["first_pair"].length - 1
        pairs = pairs[~np.isin(pairs // width, np.append(last_written, available // width))]
        unfinished = pairs // width == self._last_pair // width
        self._forbidden = pairs[unfinished]
        return pairs[~unfinished]

    def _write_with_dead_ends(self, pairs: Ints, rows: Rows, dead: Ints) -> None:
        """Append valid rows, and among them the `dead` pairs, which stay put."""
        if len(dead):
            places = np.searchsorted(pairs, dead)
            starts, pairs = rows.first_outcome[places], np.insert(pairs, places, dead)
            rows = make_rows(
                [0, len(pairs)],
                offsets(np.insert(np.diff(rows.first_outcome), places, 1)),
                np.insert(rows.successors, starts, dead // len(self.action_labels)),
                np.insert(rows.probabilities, starts, 1),
                np.insert(rows.rewards, places, self._worst),
            )
        self._write(pairs, rows, rows.rewards, None)

    def _write(self, pairs: Ints, rows: Rows, rewards: Floats, paid: Floats | None) -> None:
        """Append valid rows. `paid` has a reward for each outcome, in all blocks or in none."""
        if not len(pairs):
            return
        spools, sign = self._spools, -1.0 if self.minimize else 1.0
        states, actions = np.divmod(pairs, len(self.action_labels))
        begun = np.arange(spools["first_pair"].length, states[-1] + 1)
        columns = {
            "first_pair": spools["rewards"].length + np.searchsorted(states, begun),
            "first_outcome": spools["successors"].length + rows.first_outcome[1:],
            "successors": rows.successors,
            "probabilities": rows.probabilities,
            "rewards": sign * rewards + 0.0,
            "pair_actions": actions,
            "outcome_rewards": [] if paid is None else sign * paid + 0.0,
        }
        for name, column in columns.items():
            spools[name].extend(column)


def write_computed(model: ComputedMDP, path: PathLike) -> None:
    """Save a computed model as a stored one."""
    settings: Any = {name: getattr(model, name) for name in ("discount", "minimize", "start")}
    with ModelWriter(path, model.states, model.action_labels, **settings) as writer:
        _, n_pairs, n_transitions = model.survey
        size, free = 28 * n_transitions + 20 * n_pairs, shutil.disk_usage(Path(path).parent).free
        if size > free:
            raise ModelError(
                f"Writing {path} needs about {size_text(size)} of disk, and {size_text(free)} is "
                "free. Solve the model as it is, or save it elsewhere."
            )
        for rows, pairs, paid in model.pieces(range(len(model.states))):
            writer._write(pairs, rows, model.sign * rows.rewards, paid)
