"""Setting a run up, and driving its loop in chunks."""

import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from mdpkit.compiling.fields import Fixed
from mdpkit.compiling.structs import Struct
from mdpkit.errors import ModelError
from mdpkit.learning.engine.loop import LONGEST_EPISODE, Loop, advance
from mdpkit.learning.engine.recording import END, Recorder
from mdpkit.learning.environments import endings
from mdpkit.learning.environments.space import Space
from mdpkit.learning.environments.task import Task
from mdpkit.learning.environments.timed import Passage
from mdpkit.learning.rules.given_policy import policy_on
from mdpkit.learning.rules.learner import STATE_VALUES, Rule
from mdpkit.learning.storage import keys
from mdpkit.learning.values.linear import linear_values
from mdpkit.learning.values.priors import Potential, fill_table
from mdpkit.learning.values.tables import Values, table
from mdpkit.models.mdp import MDP
from mdpkit.models.settings import flag, whole
from mdpkit.models.timing import refuse_timing
from mdpkit.runtime.interrupts import on_interrupt
from mdpkit.runtime.progress import report
from mdpkit.runtime.randomness import Random, seed_sequence

NEVER = 2**62
#: By default a run takes this many snapshots, or as many as fit in so many bytes.
SNAPSHOTS, SNAPSHOT_BUDGET = 100, 256 * 2**20
#: A run whose snapshots would need more bytes than this is refused.
MOST_RECORDED = 8 * 2**30


@dataclass(frozen=True)
class Plan:
    """How long a run is and what it records; see `learn`. `unit` is "step" or "episode"."""

    unit: str
    length: int
    seed: int = 0
    record_every: int | None = None
    max_steps: int | None = None
    trajectory_length: int = 32
    record_values: bool = True

    def __post_init__(self) -> None:
        seed_sequence(self.seed, 0)
        vars(self).update(
            seed=int(self.seed),
            length=whole(f"{self.unit}s", self.length, 1, 10**15),
            trajectory_length=whole("trajectory_length", self.trajectory_length, 0, 10**7),
            record_values=flag("record_values", self.record_values),
        )
        for name in ("record_every", "max_steps"):
            if (value := getattr(self, name)) is not None:
                vars(self)[name] = whole(name, value, 1, 10**15)

    @staticmethod
    def of(steps: int | None, episodes: int | None, **settings: Any) -> "Plan":
        """Return the plan for a number of steps or a number of episodes."""
        if (steps is None) == (episodes is None):
            raise ModelError("Give either steps= or episodes= (--steps or --episodes).")
        unit, length = ("episode", episodes) if steps is None else ("step", steps)
        return Plan(unit, length, **settings)  # type: ignore[arg-type]


def check(task: Task, rule: Rule, plan: Plan) -> None:
    """Raise for a run that could not finish, or whose values could not be finite."""
    if not isinstance(mdp := task.source, MDP):
        return

    def weights(*names: str) -> Any:
        given = (getattr(rule, name, None) for name in names)
        return next((policy_on(mdp, x).weights for x in given if x is not None), None)

    if rule.needs_table or rule.is_interpreted or getattr(rule, "discounts_gradient", False):
        name = "An agent of your own" if rule.is_interpreted else str(rule)
        refuse_timing(mdp, f"{name} counts steps, so it", "Use QLearning, Sarsa or the like.")
    if rule.has_values and mdp.is_dead_end.any():
        endings.check_no_dead_end(mdp, weights("behavior", "policy"))
    waits = plan.unit == "episode" or rule.needs_episodes
    if waits and not (plan.max_steps or task.time_limit):
        endings.check_episodes_end(mdp, weights("behavior", "policy"))
    if task.discount == 1 and rule.sums_rewards:
        endings.check_totals_are_finite(mdp, weights("policy"))


def _values(task: Task, rule: Rule, clock: Struct) -> tuple[Values, float]:
    """Return the rule's main value function, and the size of its largest initial weight."""
    per_action = rule.learns != STATE_VALUES
    if rule.features is not None:
        q = linear_values(task, rule, clock, per_action)
        return q, float(np.abs(q.weights).max()) * q.basis.x.shape[1]
    continuous = task.states is None and task.bounds is not None
    if continuous and rule.has_values and not rule.is_interpreted:
        raise ModelError(
            "The states are real numbers, which no table can hold. Give the learner features, "
            "such as Sarsa(features=Tiles()) (--features tiles)."
        )
    dimensions = len(task.bounds) if continuous and task.bounds is not None else 0
    plain = table(Space(task, clock, continuous, dimensions), per_action)
    return plain, float(np.abs(fill_table(plain, rule.initial, rule.sign_in(task))).max(initial=0))


def _note_initial(loop: Loop, q: Values, place: int) -> None:
    given = q.weights[q.space.pairs(place) if q.per_action else place]
    loop.largest_prior = max(loop.largest_prior, float(np.abs(given).max(initial=0)))


class Clock(Struct):
    """Where a run stands; see `Loop`."""

    saved_keys = keys("steps", "episodes", "time", "age")


class Session:
    """All the mutable state of one run."""

    def __init__(self, task: Task, rule: Rule, plan: Plan) -> None:
        task = task.for_rule(rule)
        self.task, self.rule, self.plan = task, rule, plan
        self.clock = clock = Clock(
            steps=0, episodes=0, time=0, age=-1, horizon=plan.length, stop=0, pause=0, pace=1.0
        )
        self.q, largest_initial = _values(task, rule, clock)
        self.space = space = self.q.space
        self.agent = rule.start(self.q, Random(plan.seed))
        self.world = task.world(task, space, plan.seed)
        self.recorder = Recorder(space, plan.trajectory_length, plan.record_values)
        self.bridge = self.agent.bridge if rule.is_interpreted else None
        if self.bridge:
            self.bridge.begin(rule, self.recorder, plan.seed)
        self.potential = Potential(space, rule.potential)
        max_steps = plan.max_steps or task.time_limit
        waits = plan.unit == "episode" or rule.needs_episodes
        waits |= task.discount == 1 and rule.sums_rewards
        affordable = min(SNAPSHOTS, max(1, SNAPSHOT_BUDGET // self._snapshot_bytes()))
        record_every = plan.record_every or -(-plan.length // affordable)
        self.loop = Loop(
            clock=clock,
            space=space,
            agent=self.agent,
            recorder=self.recorder,
            world=self.world.handle(),
            potential=self.potential,
            passage=self.world.passage if task.is_timed else Passage(),
            is_timed=Fixed(task.is_timed),
            shapes=Fixed(rule.potential is not None),
            discount=1.0 if rule.averages_rewards else task.discount,
            counts_steps=plan.unit == "step",
            cuts=max_steps is not None,
            max_steps=max_steps or (LONGEST_EPISODE if waits else NEVER),
            record_every=record_every,
            next_snapshot=record_every,
            snapshot_owed=False,
            closed=False,
            between_steps=True,
            place=0,
            state=0,
            action=-1,
            potential_here=0.0,
            largest_reward=0.0,
            largest_prior=largest_initial,
            limit=0.0,
        )
        if rule.initial is not Rule.initial:
            # A cycle through the loop would keep the snapshots in memory after the run is dropped.
            space.when_found(partial(_note_initial, weakref.proxy(self.loop), self.q))

    def _snapshot_bytes(self) -> int:
        trail = (self.recorder.ring_words.size + self.recorder.seen.size) * bool(
            self.plan.trajectory_length
        )
        visits = len(self.space.visits) * self.recorder.keeps_visits
        return 8 * (END + 1 + trail + visits + len(self.q.weights) * self.plan.record_values)

    def _reserve(self, stop: int) -> None:
        count = stop // self.loop.record_every + 1
        if (size := count * self._snapshot_bytes()) > MOST_RECORDED:
            raise ModelError(
                f"{count:,} snapshots would need {size / 2**30:,.0f} GB. Raise record_every, or "
                "record only the rewards with record_values=False and trajectory_length=0."
            )
        self.recorder.counters.reserve(count * (END + 1))
        self.recorder.data.reserve(size // 8 + len(self.q.weights))

    def run(self, stop: int, cancel: threading.Event | None = None) -> None:
        """Advance to a time, in chunks of a fraction of a second. Ctrl-C stops between steps."""
        clock, loop, chunk = self.clock, self.loop, 16
        if loop.closed:
            self.recorder.forget_last()
            loop.closed = False
        self._reserve(stop)
        advance(loop)  # This takes no step. It compiles, while Ctrl-C still acts at once.
        clock.stop, loop.between_steps = stop, False
        with _deferred_interrupt(clock) as interrupted:
            while clock.time < clock.stop and not (cancel and cancel.is_set()):
                began, clock.pause = time.perf_counter(), clock.steps + chunk
                advance(loop)
                taken = time.perf_counter() - began
                chunk = max(1, min(16 * chunk, int(chunk * 0.1 / max(taken, 1e-6))))
                report("learning", clock.time, stop, f"{self.plan.unit}s")
        loop.between_steps = True
        if interrupted:
            raise KeyboardInterrupt
        if not np.isfinite(self.q.weights).all():
            raise loop.diverged(float(np.abs(self.q.weights).max()))

    def close(self) -> None:
        """Add a closing snapshot, always with the weights. It goes again if the run goes on."""
        loop, recorder = self.loop, self.recorder
        self.clock.stop, recorder.keeps_weights = 0, True
        loop.snapshot_owed = loop.closed = True
        advance(loop)
        recorder.keeps_weights = self.plan.record_values


@contextmanager
def _deferred_interrupt(clock: Struct) -> Iterator[list[bool]]:
    """Turn a first Ctrl-C into a request to stop after this step. A second one acts at once."""
    interrupted: list[bool] = []

    def handle() -> None:
        if interrupted:
            raise KeyboardInterrupt
        interrupted.append(True)
        clock.stop = clock.pause = 0

    with on_interrupt(handle):
        yield interrupted
