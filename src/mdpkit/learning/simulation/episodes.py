"""Episodes in a known model whose steps differ: by their number, their length or their measures."""

import math
from typing import Any, NamedTuple

import numpy as np

from mdpkit.compiling import kernel
from mdpkit.learning.environments.endings import check_episodes_end
from mdpkit.learning.environments.timed import annuity
from mdpkit.models.blending import check_measure, reward_amounts
from mdpkit.models.course import Course, final_values_of, has_steps
from mdpkit.models.held import held, held_policy
from mdpkit.models.mdp import MDP
from mdpkit.models.policies.lottery import lottery_of
from mdpkit.models.policies.policy import Policy
from mdpkit.models.resting import resting_states
from mdpkit.models.rows import Flags, Floats, Ints, Rows, frozen
from mdpkit.models.simulator import start_weights
from mdpkit.models.unstored import Model
from mdpkit.results.simulation import Simulation, Transition
from mdpkit.runtime import memory_budget, progress
from mdpkit.runtime.randomness import generator, pick

#: One compiled call makes about this many steps.
_BATCH = 200_000


class _Tables(NamedTuple):
    """A model, with a row of amounts for the reward and then for each measure."""

    rows: Rows
    lumps: Floats
    rates: Floats
    durations: Floats
    exponential: bool
    discount: float
    #: Where an episode ends, and what that pays.
    ends: Flags
    prizes: Floats


class _Record(NamedTuple):
    """Each episode so far. `sums` are discounted, and `totals` are not."""

    states: Ints
    lengths: Ints
    times: Floats
    weights: Floats
    sums: Floats
    totals: Floats


def _tables(mdp: MDP, names: list[str], may_rest: bool, discount: float | None) -> _Tables:
    timing, size = mdp.timing, len(mdp.rows.successors)
    amounts = [reward_amounts(mdp), *(mdp.measures[name] for name in names)]
    lumps = np.array([x.lumps for x in amounts])
    rates = np.array([np.zeros(size) if x.rates is None else x.rates for x in amounts])
    ends = mdp.is_terminal | mdp.is_dead_end
    if may_rest:
        counts = (lumps != 0).any(axis=0) | (rates != 0).any(axis=0)
        owners = mdp.rows.pair_states()[mdp.rows.outcome_pairs()]
        ends |= resting_states(mdp) & ~np.isin(np.arange(len(ends)), owners[counts])
    prizes = mdp.sign * np.where(mdp.is_dead_end, -np.inf, mdp.final_values) + 0.0
    clock = (
        frozen(timing.durations if timing else np.ones(size), float),
        bool(timing and timing.exponential),
    )
    return _Tables(
        mdp.rows, lumps, rates, *clock, mdp.discount if discount is None else discount, ends, prizes
    )


@kernel
def _advance(
    model: _Tables, chances: Floats, record: _Record, going: Ints, luck: Floats, trail: Floats
) -> None:
    """Take a step for each row of an episode's `luck`. `trail` keeps the last episode's."""
    rows = model.rows
    for position in range(len(going)):
        episode = going[position]
        for step in range(luck.shape[1]):
            state = record.states[episode]
            if model.ends[state]:
                break
            draws = luck[position, step]
            pair = pick(chances, rows.first_pair[state], rows.first_pair[state + 1], draws[0])
            k = pick(
                rows.probabilities, rows.first_outcome[pair], rows.first_outcome[pair + 1], draws[1]
            )
            time = model.durations[k] * (-math.log1p(-draws[2]) if model.exponential else 1.0)
            later, weight = model.discount**time, record.weights[episode]
            flow = annuity(model.discount, time)
            for j in range(len(model.lumps)):
                lump = model.lumps[j, k] * (later if model.exponential else 1.0)
                record.sums[j, episode] += weight * (lump + flow * model.rates[j, k])
            paid = model.lumps[0, k] + time * model.rates[0, k]
            record.totals[episode] += paid
            # Subnormal numbers are slow.
            record.weights[episode] = weight * later if weight > 1e-280 else 0.0
            record.states[episode] = rows.successors[k]
            record.times[episode] += time
            record.lengths[episode] += 1
            if position == len(going) - 1:
                trail[step, 0], trail[step, 1], trail[step, 2] = state, pair, paid
                trail[step, 3] = rows.successors[k]


class _Episodes:
    """The record of every episode, which `play` fills in for one policy at a time."""

    def __init__(self, first: MDP, plan: Any, discount: float | None) -> None:
        count, self.names = plan.length, list(first.measures)
        memory_budget.require(
            8 * count * (12 + len(self.names)), f"{count:,} episodes", "Use fewer."
        )
        self.plan, self.rng, self.first = plan, generator(plan.seed), first
        self.discount = discount if discount is None else first.replace(discount=discount).discount
        start = start_weights(first) if first.start is None else first.start
        states = self.rng.choice(len(start), count, p=start / start.sum())
        numbers = np.zeros(count), np.ones(count), np.zeros((1 + len(self.names), count))
        self.record = _Record(states, np.zeros(count, np.int64), *numbers, np.zeros(count))
        self.cut, self.trajectory = np.zeros(count, bool), list[Transition]()

    def _pay(self, episodes: Ints, prizes: Floats) -> None:
        record = self.record
        paid = prizes[record.states[episodes]]
        record.totals[episodes] += paid
        record.sums[0, episodes] += paid * np.where(np.isinf(paid), 1, record.weights[episodes])

    def _unfinished(self, going: Ints, tables: _Tables) -> Ints:
        ended = tables.ends[self.record.states[going]]
        self._pay(going[ended], tables.prizes)
        return going[~ended]  # type: ignore[no-any-return]

    def _steps(self, going: Ints, policy: Policy, tables: _Tables, count: int) -> None:
        trail, last = np.full((count, 4), -1.0), going[-1]
        _advance(
            tables,
            policy.weights,
            self.record,
            going,
            self.rng.random((len(going), count, 3)),
            trail,
        )
        if last == len(self.cut) - 1 and (kept := self.plan.trajectory_length):
            mdp = policy.mdp
            for state, pair, paid, target in trail[trail[:, 0] >= 0][-kept:].tolist():
                step = (
                    mdp.states[int(state)],
                    mdp.action_of(int(pair)),
                    paid,
                    mdp.states[int(target)],
                )
                self.trajectory.append(Transition(*step, bool(tables.ends[int(target)]), False))
            del self.trajectory[:-kept]

    def play(self, going: Ints, policy: Policy) -> None:
        """Follow one policy in one model."""
        mdp, done = policy.mdp, 0
        limit = min(self.plan.max_steps or math.inf, mdp.time_limit or math.inf)
        tables = _tables(mdp, self.names, True, self.discount)
        if limit == math.inf:
            check_episodes_end(mdp, policy.weights, tables.ends & ~mdp.is_terminal)
        while len(going := self._unfinished(going, tables)) and done < limit:
            self._steps(
                going,
                policy,
                tables,
                count := int(min(done + 1, 1 + _BATCH // len(going), limit - done)),
            )
            progress.report("simulating", done := done + count, note="steps")
        self.cut[going] = True

    def play_course(self, going: Ints, course: Course, final: Any) -> None:
        """Follow each step's policy in that step's model."""
        steps, last = min(course.horizon, self.plan.max_steps or course.horizon), None
        for step in range(steps):
            policy = held_policy(course.model(step), course.policy(step))
            if policy.mdp is not last:
                for name in self.names:
                    check_measure(policy.mdp, name)
                last, tables = policy.mdp, _tables(policy.mdp, self.names, False, self.discount)
            if not len(going := self._unfinished(going, tables)):
                return
            self._steps(going, policy, tables, 1)
            progress.report("simulating", step, steps, "steps")
        # A dead end costs nothing once there is no step left to take in it.
        going = self._unfinished(going, tables._replace(ends=policy.mdp.is_terminal))
        if steps < course.horizon:
            self.cut[going] = True
        elif final is not None:
            self._pay(going, final)

    def result(self) -> Simulation:
        """Return what was recorded."""
        record, path = self.record, self.trajectory
        if path and self.cut[-1]:
            path[-1] = path[-1]._replace(cut=True)
        measures = dict(zip(self.names, record.sums[1:], strict=True))
        times = record.times if self.first.timing else None
        return Simulation(
            record.sums[0], record.totals, record.lengths, self.cut, path, measures, times
        )


def needs_episodes(env: Any, policy: Any) -> bool:
    """Whether the learners' loop, with its one model and one reward, would miss something."""
    if isinstance(env, Model) and (env.timing or env.measures or lottery_of(policy)):
        return True
    return has_steps(env, policy)


def simulate_known(models: Any, given: Any, plan: Any, discount: float | None) -> Simulation:
    """See `simulate`."""
    lottery = lottery_of(given)
    policies = lottery.policies if lottery else [given]
    courses = [
        Course(models, x, None, uniform=True) if has_steps(models, x) else None for x in policies
    ]
    first = held(courses[0].first if courses[0] else models)
    episodes = _Episodes(first, plan, discount)
    drawn = episodes.rng.choice(len(policies), plan.length, p=lottery.chances if lottery else None)
    for number, (policy, course) in enumerate(zip(policies, courses, strict=True)):
        going = np.flatnonzero(drawn == number)
        if course:
            episodes.play_course(going, course, final_values_of(given))
        else:
            episodes.play(
                going, Policy.uniform(first) if policy is None else held_policy(models, policy)
            )
    return episodes.result()
