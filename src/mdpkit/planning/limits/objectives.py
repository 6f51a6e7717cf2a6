"""What limits and frontiers need of an objective: its best policy for a blend, and mixtures."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.blending import check_measure, counting
from mdpkit.models.held import held, held_chain, policy_in
from mdpkit.models.kinds import check_known
from mdpkit.models.mdp import MDP
from mdpkit.models.policies.policy import Policy
from mdpkit.models.rows import Floats
from mdpkit.planning.bellman.kinds import from_stored, unstored_operator
from mdpkit.planning.bellman.problem import Answer
from mdpkit.planning.goal import Goal
from mdpkit.planning.large.unstored import optimise_unstored
from mdpkit.planning.objectives.average.unstored import optimise_unstored_average
from mdpkit.planning.objectives.occupancy import step_frequencies, visits
from mdpkit.planning.objectives.semi_markov.average import optimise_timed
from mdpkit.planning.objectives.sums import best_sum, policy_sum
from mdpkit.results.measured import Measured, expectation
from mdpkit.results.notes import discount_text
from mdpkit.runtime.rounding import EPSILON, ROUND_UP

#: The solves and evaluations inside are this much more accurate than the goal.
FINER = 10


class Candidate(NamedTuple):
    """A policy with its `totals` from the start: the reward, to be maximised, and each measure.

    No policy earns more than `ceiling` of the blend, with `weights`, for which this one was found.
    `by_state` has the totals from each state, roughly: they are first guesses for later solves.
    """

    policy: Any
    totals: Floats
    errors: Floats
    ceiling: float
    weights: Floats
    by_state: Floats


def merged(policies: Sequence[Policy], frequencies: Floats) -> Policy:
    """Return the policy that takes each pair as often as some policies do together."""
    mdp, owners = policies[0].mdp, policies[0].mdp.rows.pair_states()
    weights: Any = sum(x.weights * n[owners] for x, n in zip(policies, frequencies, strict=True))
    totals = np.bincount(owners, weights, len(mdp.states))[owners]
    shares = np.divide(weights, totals, out=policies[0].weights.copy(), where=totals > 1e-290)
    return Policy.from_weights(mdp, shares)


class Objective:
    """A model, and a way to sum its rewards. `evaluate` gives the public result for a policy.

    Of a large model that is not stored, only the pairs of the policies that are found are stored.
    """

    #: What is summed, for headlines.
    words = ""

    def __init__(self, mdp: Any, evaluate: Callable[[Any, Any], Any]) -> None:
        check_known(mdp)
        is_held = isinstance(mdp, MDP) or mdp.timing or mdp.if_small
        self.mdp: Any = held(mdp) if is_held else mdp
        self._evaluate = evaluate
        self._models: dict[str, MDP] = {}
        #: Whether every solve so far has met its goal.
        self.is_met = True

    def check(self, names: Sequence[str]) -> None:
        """Raise unless the model has a start, and these measures."""
        for name in names:
            check_measure(self.mdp, name)
        if self.mdp.start is None:
            raise ModelError(
                "Measures are counted from the start, and the model has none. Give it start= "
                "(--start): a state, or a probability for each."
            )

    def evaluate(self, policy: Any) -> Any:
        """Return a policy's result, found without any of the work so far."""
        return self._evaluate(policy.mdp if isinstance(policy, Policy) else self.mdp, policy)

    def _swept(self, mdp: Any, guess: Floats | None, goal: Goal) -> Answer | None:
        """Solve a model that is not stored, if sweeps can."""
        return None

    def _answer(self, mdp: MDP, policy: Policy | None, guess: Floats | None, goal: Goal) -> Answer:
        """Solve a model, or follow a policy."""
        raise NotImplementedError

    def _frequencies(self, policy: Policy, slack: float) -> Floats:
        """Return how often a policy acts in each state, as this objective counts."""
        raise NotImplementedError

    def _from_start(self, answer: Answer) -> Measured:
        assert self.mdp.start is not None
        self.is_met &= answer.is_met
        return expectation(self.mdp.start, answer.values, answer.errors)

    def _best(
        self, weights: Mapping[str, float], guess: Floats | None, goal: Goal
    ) -> tuple[Any, Answer]:
        """Return the best policy for a blend, and its values to be maximised."""
        if isinstance(blend := self.mdp.weighted(**weights), MDP):
            answer = self._answer(blend, None, guess, goal)
        else:
            answer = self._swept(blend, guess, goal) or from_stored(
                blend, stored := blend.stored(), self._answer(stored, None, guess, goal)
            )
        return Policy.from_choices(self.mdp, answer.choices), answer

    def _total(self, policy: Any, name: str, guess: Floats | None, goal: Goal) -> Answer:
        """Return a policy's totals of a measure, or of the "reward" to be maximised."""
        if not isinstance(self.mdp, MDP):
            policy = held_chain(policy)
            self._models = {"reward": policy.mdp}
        if name not in self._models:
            self._models[name] = self.mdp if name == "reward" else counting(policy.mdp, name)
        own = Policy.from_choices(model := self._models[name], policy.choices)
        return self._answer(model, own, guess, goal)

    def mixed(self, policies: Sequence[Any], chances: Floats, slack: float) -> Any:
        """Return the policy that mixes actions as a lottery does, but for a share `slack`."""
        if not isinstance(self.mdp, MDP):
            stored = self.mdp.stored_with(np.unique([x.pairs_taken() for x in policies]))
            policies = [policy_in(stored, x) for x in policies]
        return merged(policies, chances[:, None] * [self._frequencies(x, slack) for x in policies])

    def candidate(
        self, names: Sequence[str], weights: Floats, goal: Goal, near: Sequence[Candidate]
    ) -> Candidate:
        """Return the policy with the most of a blend of its totals. Some `near` it may help."""
        signed = np.append(weights[0], self.mdp.sign * weights[1:]).tolist()
        first, *guesses = _guesses(weights, near)
        # `tol` is in the reward's units, so it says nothing of a blend without the reward.
        with goal.aiming_at(tol=goal.tol if weights[0] else None), goal.finer(FINER):
            policy, blend = self._best(
                dict(zip(["reward", *names], signed, strict=True)), first, goal
            )
        answers, best = [], self._from_start(blend)
        for k, name in enumerate(names, 1):
            with goal.aiming_at(tol=_tolerance(weights, near, goal), share=goal.share / FINER):
                answers.append(self._total(policy, name, guesses[k], goal))
        found = [self._from_start(answer) for answer in answers]
        totals, errors = np.array(found), np.array([x.error_bound for x in found])
        by_state = np.array([blend.values, *(answer.values for answer in answers)])
        with np.errstate(all="ignore"):
            terms = weights[1:] * totals
            rounding = (len(names) + 4) * EPSILON * (abs(best) + np.abs(terms).sum())
            rest = best.error_bound + np.abs(weights[1:]) @ errors + rounding
            own = Measured((best - terms.sum()) / weights[0], rest / weights[0] * ROUND_UP)
            by_state[0] = (by_state[0] - weights[1:] @ by_state[1:]) / weights[0]
        if not own.error_bound <= goal.target(abs(own)) / 2 < np.inf:
            with goal.finer(FINER):
                answer = self._total(policy, "reward", guesses[0], goal)
            own, by_state[0] = self._from_start(answer), answer.values
        goal.count("policies tried")
        ceiling = best + best.error_bound + (rounding if np.isfinite(rounding) else 0)
        by_state[~np.isfinite(by_state)] = 0
        return Candidate(
            policy,
            np.append(own, totals),
            np.append(own.error_bound, errors),
            ceiling,
            weights,
            by_state,
        )


def _guesses(weights: Floats, near: Sequence[Candidate]) -> list[Floats | None]:
    """Return first values for a blend, and then for each total, from the policies `near` it."""
    if not near:
        return [None] * (1 + len(weights))
    blend = np.max([weights @ x.by_state for x in near], axis=0)
    return [blend, *np.mean([x.by_state for x in near], axis=0)]


def _tolerance(weights: Floats, near: Sequence[Candidate], goal: Goal) -> float | None:
    """Return the error to allow in a lone measure, or None for its usual accuracy.

    It must be slight beside the measure itself, and at any price that it may yet be given. Those
    lie between the prices of the two policies on either side.
    """
    if not goal.tol or len(weights) != 2 or len(near) != 2:
        return None
    rewards, amounts = np.abs([x.totals for x in near]).max(axis=0)
    with np.errstate(all="ignore"):
        prices = [x[1] / x[0] for x in (weights, near[0].weights, near[1].weights)]
        price = np.abs([*prices, max(rewards, goal.tol) / amounts]).max()
    return float(goal.tol / price / FINER / 2) or None


class Sums(Objective):
    """The discounted or total reward."""

    #: The values from which the first solve starts.
    initial: Floats | None = None

    def __init__(self, mdp: Any, evaluate: Callable[[Any, Any], Any]) -> None:
        super().__init__(mdp, evaluate)
        self.words = discount_text(mdp)

    def _answer(self, mdp: MDP, policy: Policy | None, guess: Floats | None, goal: Goal) -> Answer:
        if policy is None:
            return best_sum(mdp, goal, self.initial if guess is None else guess)
        return policy_sum(policy, goal, guess)

    def _swept(self, mdp: Any, guess: Floats | None, goal: Goal) -> Answer | None:
        guess = self.initial if guess is None else guess
        initial = None if guess is None else mdp.sign * guess
        answer = optimise_unstored(mdp, unstored_operator(mdp), goal, initial)
        return answer if answer.is_met or goal.exhausted() or not mdp.last_resort else None

    def _frequencies(self, policy: Policy, slack: float) -> Floats:
        return visits(policy, self.mdp.start, slack)


class Averages(Objective):
    """The reward per step, or per unit of time, in the long run."""

    words = "long-run average"

    def _answer(self, mdp: MDP, policy: Policy | None, guess: Floats | None, goal: Goal) -> Answer:
        return optimise_timed(mdp, policy, goal)[0]

    def _swept(self, mdp: Any, guess: Floats | None, goal: Goal) -> Answer | None:
        return found[0] if (found := optimise_unstored_average(mdp, goal)) else None

    def _frequencies(self, policy: Policy, slack: float) -> Floats:
        return step_frequencies(policy, self.mdp.start)


def finite_candidate(
    objective: Objective,
    names: Sequence[str],
    weights: Floats,
    leaning: Floats,
    goal: Goal,
    near: Sequence[Candidate] = (),
) -> Candidate:
    """Return the best policy for a blend, or raise if its totals are not finite.

    A total that has no weight may be infinite only by a tie, which a little `leaning` breaks.
    """
    found = objective.candidate(names, weights, goal, near)
    if np.isfinite(found.ceiling) and not np.isfinite(found.totals).all():
        tilted = np.where(weights == 0, 1e-9 * leaning, weights)
        found = objective.candidate(names, tilted, goal, near)._replace(ceiling=found.ceiling)
    if not np.isfinite(found.totals + found.errors).all():
        worst = int(np.isfinite(found.totals + found.errors).argmin())
        what = "value" if not worst else f"measure {names[worst - 1]!r}"
        raise ModelError(
            f"The {what} from the start is infinite under a policy that has to be weighed, so it "
            "cannot be traded against the rest. Use a discount below 1, a horizon or the average "
            "reward, and a start from which no dead end is certain."
        )
    return found
