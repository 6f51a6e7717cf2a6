"""What a run writes down, in memory that grows with its snapshots and not with its steps."""

from typing import Any

import numpy as np

from mdpkit.compiling.elements import copy_into
from mdpkit.compiling.structs import Struct
from mdpkit.learning.environments.space import Space
from mdpkit.learning.environments.world import CUT, ENDED
from mdpkit.learning.storage import Log, keys
from mdpkit.models.rows import Floats, Ints
from mdpkit.results.simulation import Transition

#: The columns of a snapshot's counters. The "closed" ones stop at the last finished episode.
STEPS, EPISODES, REWARD, CLOSED_STEPS, CLOSED_REWARD, TRAIL, WEIGHTS, END = range(8)
_ENTRY = np.dtype(
    [("place", "i4"), ("action", "i4"), ("next_place", "i4"), ("status", "i4"), ("reward", "f8")]
)


class Recorder(Struct):
    """Keeps the latest steps in a ring, and copies them and the weights at each snapshot."""

    saved_keys = keys(
        "ring", "seen", "before", "reward", "closed_steps", "closed_reward", "counters", "data"
    )

    def __init__(self, space: Space, trajectory_length: int, keeps_weights: bool) -> None:
        dimensions = len(space.observation)
        ring = np.zeros(1 << max(trajectory_length - 1, 0).bit_length(), _ENTRY)
        super().__init__(
            space=space,
            ring=ring,
            ring_words=ring.view(float),
            seen=np.zeros((len(ring), 2 * dimensions)),
            before=np.zeros(dimensions),
            trajectory_length=trajectory_length,
            keeps_weights=keeps_weights,
            reward=0.0,
            closed_steps=0,
            closed_reward=0.0,
            counters=Log(),
            data=Log(),
            keeps_visits=False,
            tallies=Log(),
            tally_ends=Log(),
        )

    def begin(self) -> None:
        copy_into(self.before, 0, self.space.observation, self.space.dimensions())

    def note(self, place: int, action: int, reward: float, next_place: int, status: int) -> None:
        steps, dimensions = self.space.clock.steps, self.space.dimensions()
        row = steps & (len(self.ring) - 1)
        entry = self.ring[row]
        entry.place, entry.action, entry.reward = place, action, reward
        entry.next_place, entry.status = next_place, status
        for k in range(dimensions):
            self.seen[row, k] = self.before[k]
            self.seen[row, dimensions + k] = self.before[k] = self.space.observation[k]
        self.reward += reward
        if status:
            self.closed_steps, self.closed_reward = steps + 1, self.reward

    def snapshot(self, agent: Any) -> None:
        clock, data = self.space.clock, self.data
        trail = data.length
        if self.trajectory_length:
            data.extend(self.ring_words, len(self.ring_words))
            data.extend(self.seen, self.seen.size)
        weights = data.length
        if self.keeps_weights:
            agent.record(data)
        if self.keeps_visits:
            self.tallies.extend(self.space.visits, self.space.n_pairs)
            self.tally_ends.append(self.tallies.length)
        counters = self.counters
        counters.reserve_more(END + 1)
        row, counters.length = counters.length, counters.length + END + 1
        counters.values[row + STEPS], counters.values[row + EPISODES] = clock.steps, clock.episodes
        counters.values[row + REWARD] = self.reward
        counters.values[row + CLOSED_STEPS] = self.closed_steps
        counters.values[row + CLOSED_REWARD] = self.closed_reward
        counters.values[row + TRAIL], counters.values[row + WEIGHTS] = trail, weights
        counters.values[row + END] = data.length

    def rows(self) -> Floats:
        """Return a row of counters for each snapshot. For Python only, like what follows."""
        return self.counters.written().reshape(-1, END + 1)

    def visits(self) -> Ints:
        """Return each pair's visits at each snapshot, if `keeps_visits` was set from the start."""
        lengths = np.diff(self.tally_ends.written(), prepend=0)
        visits = np.zeros((len(lengths), self.space.n_pairs), np.int64)
        # The counts were copied bit for bit. Pairs that were found later have none.
        known = np.arange(visits.shape[1]) < lengths[:, None]
        visits[known] = self.tallies.written().view(np.int64)
        return visits

    def forget_last(self) -> None:
        """Remove the latest snapshot."""
        self.data.length = int(self.rows()[-1, TRAIL])
        self.counters.length -= END + 1

    def weights(self, row: Floats) -> Floats:
        """Return the weights of a snapshot."""
        return self.data.values[int(row[WEIGHTS]) : int(row[END])]

    def trajectory(self, row: Floats) -> list[Transition]:
        """Return the steps before a snapshot, oldest first."""
        space, dimensions = self.space, len(self.before)
        if not self.trajectory_length:
            return []
        copied = self.data.values[int(row[TRAIL]) : int(row[WEIGHTS])]
        entries, seen = np.split(copied, [len(self.ring_words)])
        steps = np.arange(max(int(row[STEPS]) - self.trajectory_length, 0), int(row[STEPS]))
        order = steps % len(self.ring)
        endings = {place: state for state, place in space.endings.items()}

        def label(place: int, observation: list[float]) -> Any:
            if space.anonymous:
                return tuple(observation) or None
            return space.states[place] if place >= 0 else endings.get(place)

        return [
            Transition(
                label(place, seen[:dimensions]),
                space.action_at(place, action),
                space.task.sign * reward + 0.0,
                label(next_place, seen[dimensions:]),
                status == ENDED,
                status == CUT,
            )
            for (place, action, next_place, status, reward), seen in zip(
                entries.view(_ENTRY)[order].tolist(),
                seen.reshape(self.seen.shape)[order].tolist(),
                strict=True,
            )
        ]
