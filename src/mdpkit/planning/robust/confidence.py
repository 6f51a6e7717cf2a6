"""Sets that hold an estimated model's true probabilities with a stated confidence."""

from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.building.intervals import centres
from mdpkit.models.estimated import EstimatedMDP
from mdpkit.models.labels import Labels
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Floats, Ints, frozen, make_rows
from mdpkit.models.settings import reals
from mdpkit.planning.bellman.problem import Answer
from mdpkit.planning.robust.sets import Sets, plain

#: Any state may follow any pair, and each such outcome takes about 200 bytes in a solve.
MOST_OUTCOMES = 20_000_000


def chance_limits(seen: Ints, tries: Ints, risk: float) -> tuple[Floats, Floats]:
    """Return the limits on a probability that was `seen` so often in some `tries`.

    They hold the p under which the log is at least `risk` times as likely as under Jeffreys's
    mixture. That fails with a chance of at most `risk`, even where the log itself decided how
    often to try (Robbins 1970).
    """
    from scipy.special import betaln, xlog1py, xlogy

    width = int(tries.max()) + 1
    keys, places = np.unique(seen * width + tries, return_inverse=True)
    hits, count = np.divmod(keys, width)
    least = betaln(hits + 0.5, count - hits + 0.5) - np.log(np.pi / risk)
    inside = np.tile(hits / np.maximum(count, 1), (2, 1))
    outside = np.outer([0.0, 1.0], np.ones(len(keys)))
    for _ in range(40):
        middle = (inside + outside) / 2
        holds = xlogy(hits, middle) + xlog1py(count - hits, -middle) >= least
        inside, outside = np.where(holds, middle, inside), np.where(holds, outside, middle)
    return outside[0, places], outside[1, places]


def _reward_limits(mdp: EstimatedMDP, given: Any) -> tuple[float, float]:
    if given is None:
        return mdp.reward_range
    (low, high), (least, most) = reals("reward_range", given, 2), mdp.reward_range
    if low > least or high < most:
        raise ModelError(
            f"reward_range={given!r} must hold the log's own, from {least:g} to {most:g}."
        )
    return low, high


def confidence_sets(
    mdp: EstimatedMDP, confidence: float, side: float, reward_range: Any, may_widen: bool
) -> tuple[Sets, str]:
    """Return sets in which every state may follow every pair, and a note on what they assume.

    If they `may_widen`, one more terminal state stands for all those that the log has missed.
    """
    is_wide = may_widen and mdp.discount < 1 and not mdp.has_all_states
    rows, n, pairs = mdp.rows, len(mdp.states) + is_wide, len(mdp.rows.rewards)
    if n * pairs > MOST_OUTCOMES:
        raise ModelError(
            f"confidence= lets any state follow any pair: {n * pairs:,} outcomes here, and the "
            f"limit is {MOST_OUTCOMES:,}. Use l1= or interval=, or sensitivity(model)."
        )
    if mdp.dropped_steps:
        raise ModelError(
            "confidence= needs every step, and never_left='drop' left some out. Use "
            "never_left='unknown' (--never-left unknown)."
        )
    low, high = _reward_limits(mdp, reward_range)
    least, most = sorted([mdp.sign * low, mdp.sign * high])
    places, counts = rows.outcome_pairs() * n + rows.successors, mdp.outcome_counts
    seen, varies = np.zeros(n * pairs, np.int64), bool(mdp.reward_scatter.any())
    seen[places] = counts
    risk = (1 - confidence) / (n * pairs * (1 + varies))
    limits = chance_limits(seen, np.repeat(seen.reshape(pairs, n).sum(axis=1), n), risk)

    # Hoeffding's bound, with a share 1 / (m (m + 1)) of the risk for each count m.
    tries = np.maximum(counts, 1.0)
    doubt = varies * (most - least) * np.sqrt(np.log(tries * (tries + 1) / risk) / (2 * tries))
    paid = np.full(n * pairs, most if side > 0 else least)
    means = Sets.around(mdp, 0, 1).limits.paid
    paid[places[counts > 0]] = (means + side * doubt).clip(least, most)[counts > 0]

    first_pair = np.append(rows.first_pair, [pairs] * is_wide)
    layout = first_pair, np.arange(pairs + 1) * n, np.tile(np.arange(n), pairs)
    dense = make_rows(*layout, limits[0], rows.rewards)
    dense = make_rows(*layout, centres(dense, *limits), rows.rewards)
    model, states = (
        plain(mdp, rows=dense, outcome_rewards=None),
        f"these {n:,} states are all (states=)",
    )
    if is_wide:
        worths = [least / (1 - mdp.discount), most / (1 - mdp.discount)]
        worths += [0.0, *mdp.final_values] * bool(mdp.is_terminal.any())
        ends = frozen(np.append(mdp.final_values, max(worths) if side > 0 else min(worths)), float)
        model, states = plain(model, states=Labels(range(n)), final_values=ends, start=None), ""
    return Sets.around(model, *limits).paying(paid), (
        f"This assumes that {states and f'{states}, and that '}every step, seen or not, "
        f"{'costs' if mdp.minimize else 'pays'} from {low:g} to {high:g} (reward_range=)"
        f"{'' if varies else ', the same each time for one outcome'}."
    )


def narrowed(sets: Sets, mdp: MDP, answer: Answer) -> tuple[Sets, Answer]:
    """Take out the state that stands for unseen ones, if there is one.

    Going there becomes staying put, with a reward that makes up the difference in value.
    """
    if len(answer.values) == (n := len(mdp.states)):
        return sets, answer
    rows, values = sets.mdp.rows, answer.values
    leaves = rows.successors == n
    ahead = np.where(leaves, sets.owners, rows.successors)
    paid = sets.limits.paid + leaves * mdp.discount * (values[n] - values[sets.owners])
    own = make_rows(rows.first_pair[:-1], rows.first_outcome, ahead, *rows[3:5])
    fewer = Sets(plain(mdp, rows=own, outcome_rewards=None), sets.limits).paying(paid)
    return fewer, Answer(values[:n], answer.choices[:n], answer.errors[:n], answer.is_met)
