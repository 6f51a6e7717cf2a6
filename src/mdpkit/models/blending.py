"""Models that count other things than a model does, such as a blend of its reward and measures."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.building.assembly import recounted
from mdpkit.models.building.draft import Draft
from mdpkit.models.building.quantities import by_pair
from mdpkit.models.labels import name_some
from mdpkit.models.rows import frozen
from mdpkit.models.settings import real
from mdpkit.models.timing import Amounts


def check_measure(mdp: Any, name: Any) -> None:
    """Raise unless a model has a measure of this name."""
    known = list(getattr(mdp, "measures", ()))
    if name not in known:
        way_out = "Give it with measures= (--measure HEADING for a table's column)."
        has = f"Its measures are {name_some(known)}." if known else "It has none."
        raise ModelError(f"The model has no measure {name!r}. {has} {way_out}")


def reward_amounts(mdp: Any) -> Amounts:
    """Return the reward of each outcome, with the user's sign, and 0 in dead ends."""
    if mdp.timing is not None:
        return mdp.timing.reward  # type: ignore[no-any-return]
    paid = mdp.outcome_rewards
    if paid is None:
        paid = np.repeat(mdp.rows.rewards, np.diff(mdp.rows.first_outcome))
    return Amounts(np.where(paid == -np.inf, 0, mdp.sign * paid + 0.0))


def paying(mdp: Any, amounts: Amounts, dead_ends: bool = True, **changes: Any) -> Any:
    """Return the model with another reward and other fields; its `dead_ends` may stay so."""
    twin = copy.copy(mdp)
    vars(twin).update({"reward_name": ""} | changes)
    timing = twin.timing and twin.timing._replace(reward=amounts)
    rewards, own = by_pair(mdp.rows, twin.sign * amounts.totals(timing) + 0.0)
    if dead_ends and (dead := mdp.rows.rewards == -np.inf).any():
        rewards = np.where(dead, -np.inf, rewards)
        own = own if own is None else np.where(dead[mdp.rows.outcome_pairs()], -np.inf, own)
    rows = mdp.rows._replace(rewards=frozen(rewards, float))
    own = own if own is None else frozen(own, float)
    vars(twin).update(rows=rows, outcome_rewards=own, timing=timing)
    return twin


def with_quantities(mdp: Any, changes: Mapping[str, Any]) -> Any:
    """Return the model with other "measures" or "durations", as numbers or functions."""
    if mdp.timing is not None and mdp.timing.exponential:
        raise ModelError(
            "A model with rates takes its measures from its constructor, and no durations."
        )
    reward = reward_amounts(mdp)
    draft = Draft(mdp.states, mdp.action_labels, mdp.rows, mdp.pair_actions, reward.lumps)
    measures, timing = recounted(draft, changes, mdp.is_dead_end)
    measures = measures if "measures" in changes else mdp.measures
    timing = timing or mdp.timing
    return paying(mdp, reward, measures=measures, timing=timing, reward_name=mdp.reward_name)


def checked_weights(mdp: Any, weights: Mapping[str, Any]) -> tuple[float, dict[str, float]]:
    """Return the weight of the model's own reward, and those of its measures."""
    if not weights:
        raise ModelError("Give a weight for the reward or a measure, as in reward=1, spend=-2.")
    own, others = 0.0, {}
    for name, given in weights.items():
        weight = real(f"The weight of {name}", given)
        if name == "reward" or (name == "cost" and mdp.minimize and name not in mdp.measures):
            own += weight
        else:
            check_measure(mdp, name)
            others[name] = weight
    return own, others


def blended(mdp: Any, weights: Mapping[str, Any]) -> Any:
    """See `MDP.weighted`."""
    own, others = checked_weights(mdp, weights)
    terms = [(own, reward_amounts(mdp))] if own or not others else []
    terms += [(weight, mdp.measures[name]) for name, weight in others.items()]
    lumps: Any = sum(weight * part.lumps for weight, part in terms)
    rates: Any = [weight * part.rates for weight, part in terms if part.rates is not None]
    amounts = Amounts(frozen(lumps, float), frozen(sum(rates), float) if rates else None)
    if not np.isfinite(amounts.totals(mdp.timing)).all():
        raise ModelError(f"With the weights {dict(weights)} the rewards overflow. Scale them down.")
    return paying(mdp, amounts, final_values=frozen(own * mdp.final_values + 0.0, float))


def counting(mdp: Any, name: str) -> Any:
    """Return the model whose values are the sums of one measure."""
    check_measure(mdp, name)
    plain = {"minimize": False, "must_terminate": False}
    ends = frozen(np.zeros(len(mdp.states)), float)
    return paying(mdp, mdp.measures[name], False, final_values=ends, **plain)
