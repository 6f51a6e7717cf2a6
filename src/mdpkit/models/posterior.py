"""Models that could have given the same log as an estimated one, drawn from the posterior.

Each pair's probabilities follow a Dirichlet distribution with its counts (Rubin 1981). Many draws
are put side by side in one model, so that one solve answers them all.
"""

from typing import Any, NamedTuple

import numpy as np

from mdpkit.models.blending import reward_amounts
from mdpkit.models.estimated import EstimatedMDP
from mdpkit.models.labels import Labels
from mdpkit.models.mdp import MDP
from mdpkit.models.policies.policy import Policy
from mdpkit.models.rows import Floats, Ints, frozen, make_rows, offsets
from mdpkit.runtime.randomness import generator

#: The outcomes in a stack, unless one draw has more.
_STACKED = 200_000

#: A drawn probability is at least about this, since a far smaller one only slows a solve.
_LEAST = 1e-9

#: A reward that was never seen is at most this many times the range of those that were.
_LARGEST_SHOCK = 50


def arrival_rewards(
    pairs: Ints, targets: Any, counts: Ints, rewards: Floats, n: int
) -> tuple[Floats, Floats]:
    """Return each pair's mean reward, and how much more is paid on entering each state.

    Their sum is the guess at the reward of an outcome that was never seen.
    """

    def mean(groups: Ints, amounts: Floats, size: int) -> Floats:
        totals = np.bincount(groups, counts * amounts, size)
        return totals / np.bincount(groups, counts, size).clip(1)  # type: ignore[no-any-return]

    means = mean(pairs, rewards, 0)
    extras = mean(targets, rewards - means[pairs], n)
    return means, np.where(np.abs(extras) > 1e-12 * np.abs(rewards).max(), extras, 0)


class Stack(NamedTuple):
    """`count` draws of a model as one: state s of draw k is number k × states + s."""

    mdp: MDP
    count: int  # type: ignore[assignment]

    def policy(self, policy: Policy) -> Policy:
        """Return the policy that follows one of the estimated model's in every draw."""
        return Policy.from_weights(self.mdp, np.tile(policy.weights, self.count))

    def guess(self, values: Floats) -> Floats:
        """Return the estimated model's values as a first guess, to be maximised."""
        return np.tile(self.mdp.sign * np.where(np.isfinite(values), values, 0), self.count)


class Posterior:
    """The draws of an estimated model, in stacks. They depend on the seed alone."""

    def __init__(self, mdp: EstimatedMDP, draws: int, seed: int) -> None:
        self.mdp, self._seed, rows = mdp, seed, mdp.rows
        most = max(1, _STACKED // (len(rows.successors) + len(rows.rewards)))
        self.counts = [min(most, draws - done) for done in range(0, draws, most)]
        self._pairs, self._paid = rows.outcome_pairs(), mdp.sign * reward_amounts(mdp).lumps
        self._guesses = arrival_rewards(
            self._pairs, rows.successors, mdp.outcome_counts, self._paid, len(mdp.states)
        )
        self._is_blind = mdp.pair_counts == 0
        self._is_unknown = np.bincount(rows.pair_states(), self._is_blind, len(mdp.states)) > 0
        # If no logged reward has some sign, no drawn one has.
        low, high = sorted(mdp.sign * x for x in mdp.reward_range)
        self._signs = -np.inf if low < 0 else 0.0, np.inf if high > 0 else 0.0
        moves = np.bincount(self._pairs, rows.successors != rows.pair_states()[self._pairs])
        self._is_absorbing = (np.bincount(rows.pair_states(), moves) == 0)[rows.pair_states()]

    def _rewards(self, rng: np.random.Generator, count: int) -> Floats:
        """Draw each outcome's mean reward by Student's t, with the variance pooled in its pair."""
        mdp, pairs = self.mdp, self._pairs
        if not mdp.reward_scatter.any():
            return np.broadcast_to(self._paid, (count, len(pairs)))
        freedom = np.bincount(pairs, (mdp.outcome_counts - 1).clip(0))
        scatter = np.bincount(pairs, mdp.reward_scatter)
        # A pair with no repeat borrows the whole log's variance.
        scatter = np.where(freedom > 0, scatter, scatter.sum())
        freedom = np.where(freedom > 0, freedom, freedom.sum())
        deviations = np.sqrt(scatter / rng.chisquare(freedom, (count, len(freedom))))
        noise = rng.standard_normal((count, len(pairs))) / np.sqrt(mdp.outcome_counts.clip(1))
        return self._paid + deviations[:, pairs] * noise  # type: ignore[no-any-return]

    def _shocks(self, rng: np.random.Generator, size: tuple[int, int]) -> Floats:
        """Draw rewards of a kind that the log has not shown: Cauchy's, at the scale of its own."""
        widest = np.arctan(_LARGEST_SHOCK)
        return np.tan(rng.uniform(-widest, widest, size)) * np.ptp(self.mdp.reward_range)  # type: ignore[no-any-return]

    def _surprises(self, rng: np.random.Generator, count: int) -> tuple[Floats, Ints, Floats]:
        """Draw one more outcome for each pair: its weight, its next state and its reward.

        It counts as one more try on average, but each draw has its own rate of surprises, so that
        draws with next to none are common too.
        """
        mdp, (means, extras) = self.mdp, self._guesses
        size, known = (count, len(means)), mdp.rows.first_outcome[:-1]
        weights = rng.standard_gamma(rng.standard_exponential((count, 1)), size)
        is_real = (weights > 1e-4) & ~self._is_blind & (mdp.prior is None)
        is_real &= ~(self._is_absorbing & (mdp.rows.rewards == 0))
        targets = rng.integers(len(mdp.states), size=size)
        # The process may also have one more state than is known, or pay more in an unknown one.
        is_new = (rng.random(size) < 1 / (len(extras) + 1)) | self._is_unknown[targets]
        paid = means + extras[targets] + is_new * self._shocks(rng, size)
        return (
            weights * is_real,
            np.where(is_real, targets, mdp.rows.successors[known]),
            np.where(is_real, paid.clip(*self._signs), self._paid[known]),
        )

    def stack(self, number: int) -> Stack:
        """Return one of the stacks, of which there are ``len(counts)``."""
        mdp, count, rng = self.mdp, self.counts[number], generator(self._seed, number)
        rows, n = mdp.rows, len(mdp.states)
        shapes = mdp.outcome_counts + (mdp.prior or self._is_blind[self._pairs] / n)
        size = count, len(shapes)
        own: Any = rng.standard_gamma(shapes, size), rows.successors, self._rewards(rng, count)
        weights, targets, paid = (
            np.insert(np.broadcast_to(seen, size), rows.first_outcome[1:], more, axis=1)
            for seen, more in zip(own, self._surprises(rng, count), strict=True)
        )
        lengths = np.tile(np.diff(rows.first_outcome) + 1, count)
        starts, weights = offsets(lengths), weights.ravel() + _LEAST
        chances = weights / np.repeat(np.add.reduceat(weights, starts[:-1]), lengths)
        stacked = make_rows(
            offsets(np.tile(np.diff(rows.first_pair), count)),
            starts,
            (targets + n * np.arange(count)[:, None]).ravel(),
            chances,
            np.add.reduceat(chances * paid.ravel(), starts[:-1]),
        )
        actions = frozen(np.tile(mdp.pair_actions, count), np.int32)
        ends = frozen(np.tile(mdp.final_values, count), float)
        parts = Labels(range(n * count)), mdp.action_labels, stacked, actions, None, ends
        model = MDP(*parts, mdp.discount, mdp.minimize, must_terminate=mdp.must_terminate)
        return Stack(model, count)
