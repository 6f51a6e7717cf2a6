"""The one loop that runs every rule, on every value function, in every environment."""

import math
from typing import Any

from mdpkit.compiling.structs import Struct, entry, in_python
from mdpkit.errors import Error, ModelError
from mdpkit.learning.environments.world import CUT, ENDED, GOING
from mdpkit.learning.rules.learner import Step
from mdpkit.learning.storage import keys

#: A run that waits for episodes to end gives up on one that is this long.
LONGEST_EPISODE = 10_000_000
#: Values have diverged once they are this many times what the rewards so far could add up to.
#: The first estimate counts as a reward too.
LEEWAY = 1e8


class DivergenceError(Error):
    """Learned values grew without bound. ``partial`` is the run up to that step."""

    partial: Any = None


class Loop(Struct):
    """Joins a world, an agent and a recorder. `Session` lists the fields.

    ``clock.age`` counts the steps of the episode, and is −1 between episodes. ``clock.time`` counts
    steps or episodes, whichever the run is measured in. ``clock.pace`` is a step's mean duration.
    """

    largest_prior: float
    limit: float

    saved_keys = keys(
        "next_snapshot",
        "snapshot_owed",
        "closed",
        "between_steps",
        "place",
        "state",
        "action",
        "potential_here",
        "largest_reward",
        "largest_prior",
        "limit",
    )

    def begin(self) -> None:
        """Start an episode."""
        self.place = self.world.reset()
        if self.space.n_actions(self.place) == 0:
            self.refuse_start()
        self.space.check_observation()
        self.recorder.begin()
        self.state, self.action = self.agent.q.encode(self.place, 0), -1
        self.potential_here = self.potential.at(self.place) if self.shapes else 0.0
        self.clock.age = 0

    def step(self) -> None:
        """Act once, and learn from what follows."""
        clock, space, agent, q = self.clock, self.space, self.agent, self.agent.q
        place, state, age = self.place, self.state, clock.age
        action = self.action if agent.looks_ahead and self.action >= 0 else agent.act(state)
        position = q.position(state, action)
        next_place, reward, status = self.world.step(place, position)
        if not abs(reward) <= self.largest_reward:
            status = self.admit(reward, status)
        if status == ENDED or space.n_actions(next_place) == 0:
            status = ENDED
        elif age + 1 >= self.max_steps:
            status = CUT
            if not self.cuts:
                self.refuse_episode()
        self.recorder.note(place, position, reward, next_place, status)
        visits, duration, later = space.visit(place, position), 1.0, self.discount
        if self.is_timed:
            duration, reward = self.passage.duration, self.passage.worth(self.discount)
            later, clock.pace = self.discount**duration, self.passage.elapsed / (clock.steps + 1)

        # After the end, S′ and A′ repeat S and A: rules may read them, and multiply them by 0.
        discount, next_state, next_action = 0.0, state, action
        if status != ENDED:
            space.check_observation()
            discount, next_state = later, q.encode(next_place, age + 1)
            if agent.looks_ahead:
                next_action = agent.act(next_state)
        if self.shapes:
            ahead = 0.0 if status == ENDED else self.potential.at(next_place)
            reward += discount * ahead - self.potential_here
            self.potential_here, self.largest_prior = ahead, max(self.largest_prior, abs(reward))

        step_size, last = agent.step_size.at(visits) * q.step_scale(), status != GOING
        sarsa = state, action, reward, discount, next_state, next_action
        agent.update(q, Step(*sarsa, step_size, visits, age, status == ENDED, last, duration))
        self.place, self.state, self.action = next_place, next_state, next_action
        clock.age = -1 if last else age + 1
        clock.steps += 1
        clock.episodes += last
        clock.time += last or self.counts_steps
        estimate = agent.estimate(state, action)
        if not abs(estimate) <= self.limit:
            self.inspect(estimate)

    def admit(self, reward: float, status: int) -> int:
        """Note the largest reward so far. One of −inf ends the episode, if nothing is learned."""
        if reward == -math.inf and not self.agent.has_values:
            return ENDED
        if not math.isfinite(reward):
            self.refuse_reward(reward)
        self.largest_reward = abs(reward)
        return status

    def inspect(self, estimate: float) -> None:
        """Raise the limit on values to what the rewards allow now, and check against that."""
        if self.limit == 0 and math.isfinite(estimate):
            # Divergence is growth. A rule that adds a bonus of its own sets the scale with it.
            self.largest_prior = max(self.largest_prior, abs(estimate) - self.largest_reward)
        horizon = min(1 / (1 - self.discount), self.clock.steps)
        self.limit = min(LEEWAY * (self.largest_reward + self.largest_prior) * horizon, 1e300)
        if not abs(estimate) <= self.limit:
            self.refuse_estimate(estimate)

    @in_python
    def refuse_start(self) -> None:
        state = self.space.label(self.place)
        raise self.space.fault(f"the episode starts in {state!r}, which has no actions.")

    @in_python
    def refuse_reward(self, reward: float) -> None:
        where = "" if self.space.anonymous else f" in state {self.space.label(self.place)!r}"
        raise self.space.fault(f"the reward{where} is {self.space.task.sign * reward}, not finite.")

    @in_python
    def refuse_episode(self) -> None:
        raise ModelError(
            f"At step {self.clock.steps + 1:,}, an episode has lasted {self.max_steps:,} steps and "
            "may never end. Pass max_steps= (--max-steps) to cut episodes short."
        )

    @in_python
    def refuse_estimate(self, estimate: float) -> None:
        raise self.diverged(estimate)

    def diverged(self, estimate: float) -> DivergenceError:
        """Return the error for a value that is out of all proportion. For Python only."""
        advice = (
            "Lower the step size, or use a method that stays stable with features: on-policy "
            "Sarsa or TrueOnlineSarsa, TDC or LSTD for prediction, or lspi."
            if hasattr(self.agent.q, "basis")
            else "Lower the step size or the trace decay, and check the rule and the discount."
        )
        return DivergenceError(
            f"At step {self.clock.steps:,}, the values diverged: one is {estimate:.3g}, though no "
            f"reward has been larger than {self.largest_reward:.3g}. {advice}"
        )


@entry
def advance(loop: Any) -> None:
    """Run until the clock says stop, then take a snapshot if one is owed."""
    clock = loop.clock
    while True:
        if clock.time >= loop.next_snapshot or loop.snapshot_owed:
            loop.recorder.snapshot(loop.agent)
            loop.next_snapshot += 0 if loop.snapshot_owed else loop.record_every
            loop.snapshot_owed = False
        if clock.steps >= clock.pause or clock.time >= clock.stop:
            return
        until = min(clock.stop, loop.next_snapshot)
        while clock.steps < clock.pause and clock.time < until:
            if clock.age < 0:
                loop.begin()
            loop.step()
