"""The first screen of a report: what the policy is worth, and what to do."""

from typing import Any

import numpy as np

from mdpkit.models.rows import Ints
from mdpkit.planning import AverageEvaluation, LimitedSolution, Solution
from mdpkit.planning.limits.solution import limit_text
from mdpkit.plot import overviews
from mdpkit.plot.graphs.drawing import drawing_of
from mdpkit.reporting.doubts import doubt_cards
from mdpkit.reporting.findings import FEW_RULES, MOST_MEASURES, Findings
from mdpkit.reporting.markup import Html, card, joined, picture, table, tag
from mdpkit.reporting.wording import amount, counted, percent, state_texts
from mdpkit.results.digits import bound_text, value_text
from mdpkit.results.measured import expectation
from mdpkit.results.rules.listing import PolicyRule, Rules

#: Up to this many states are listed with their actions where rules would be no shorter.
_LISTED = 12


def _objective(found: Findings) -> str:
    result, unit = found.sample, "unit of time" if found.mdp.timing else "step"
    noun = getattr(found.mdp, "reward_name", "") or found.noun
    if isinstance(result, AverageEvaluation):
        return f"average {noun} per {unit} in the long run"
    span = f" over {counted(result.horizon, 'step')}" if hasattr(result, "horizon") else ""
    if temperature := getattr(result, "temperature", None):
        span += f" (with a bonus for randomness at temperature {temperature:g})"
    if doubt := getattr(result, "doubt", None):
        span += f" in the {'best' if doubt.settings['optimistic'] else 'worst'} case"
    return f"expected total {noun}{span}"


def _lead(found: Findings) -> str:
    asked, mdp, best = found.asked, found.mdp, "lowest" if found.mdp.minimize else "highest"
    if isinstance(asked, LimitedSolution):
        limits = " and ".join(limit_text(*item) for item in asked.limits.items())
        text = f"This policy has the {best} {_objective(found)} of all that keep {limits}."
    elif len(mdp.action_labels) == 1:
        text = f"There is nothing to choose in this process. Here is its {_objective(found)}."
    elif isinstance(asked, Solution) and not asked._is_optimal:
        text = f"{asked.headline()}."
    elif found.is_optimised:
        text = f"This policy has the {best} {_objective(found)} that any policy can have."
    else:
        text = f"Here is the {_objective(found)} of a given policy, which need not be the best."
    if settings := getattr(found.sensitivity, "settings", None):
        text += f" It is for {', '.join(f'{x} = {value_text(y, 5)}' for x, y in settings.items())}."
    elif getattr(found.sensitivity, "inputs", None):
        text += " It is for the median of each input."
    if mdp.discount < 1 and not isinstance(found.sample, AverageEvaluation):
        unit = "unit of time" if mdp.timing else "step"
        text += f" A {found.noun} one {unit} later counts {100 * mdp.discount:.10g}% as much."
    return text


def _span(values: Any, errors: Any) -> str:
    ends = (amount(values[k], errors[k], 5) for k in (values.argmin(), values.argmax()))
    return " to ".join(dict.fromkeys(ends))


def _cards(found: Findings) -> list[Html]:
    asked, result, mdp = found.asked, found.result, found.mdp
    acting = ~mdp.is_terminal | mdp.is_terminal.all()

    def counting(name: str, values: Any, errors: Any, remark: str = "") -> Html:
        if mdp.start is None:
            text = _span(values[acting], errors[acting])
            where = "depending on the starting state" if " to " in text else "from any state"
        else:
            mean = expectation(mdp.start, values, errors)
            text, where = amount(mean, mean.error_bound), "from the start"
        return card(name, text, where + remark)

    objective = _objective(found)
    cards = [counting(objective[0].upper() + objective[1:], result.values, result.errors)]
    limits = getattr(asked, "limits", {})
    result._shown_measures()
    measures = vars(result).get("_measures", {})
    for name in sorted(measures, key=lambda name: name not in limits)[:MOST_MEASURES]:
        remark = f"; {limit_text('the limit is', limits[name])}" if name in limits else ""
        cards.append(counting(name, measures[name].values, measures[name].errors, remark))
        if price := getattr(asked, "prices", {}).get(name):
            change = f"{'raises' if price > 0 else 'lowers'} the {found.noun} by about this much"
            remark = f"raising the limit by 1 {change}"
            cards.append(card(f"Price of {name}", amount(abs(price), 0, 4), remark))
        elif name in limits:
            cards.append(
                card(f"Price of {name}", "0", "a slightly different limit changes nothing")
            )
    return cards + doubt_cards(found)


def _rule(rule: PolicyRule, is_only: bool) -> Html:
    action = tag("b", rule.action)
    if not rule.conditions:
        return tag("li", "Always " if is_only else "Otherwise ", action)
    steps = None
    if rule.thresholds:
        (name, _), *spans = rule.thresholds
        steps = tag(
            "div.steps", [tag("span", f"{name} {x}: ", tag("b", limit)) for x, limit in spans]
        )
    return tag("li", "If ", " and ".join(rule.conditions), ": ", action, steps)


def _rules(rules: Rules, found: Findings) -> Html:
    notes = ["Follow the first rule that fits."] * (len(rules) > 2)
    if hasattr(found.result, "horizon") and any("step" in str(rule) for rule in rules):
        notes.append("Steps are counted from 0.")
    if found.mdp.layout and len(rules) > 1:
        notes.append("Rows and columns are counted from 0, at the top left.")
    notes += rules.notes()[: None if rules.is_exact else -1]
    if not rules.is_exact:
        loss = rules.loss if rules.start_loss is None else rules.start_loss
        notes.append(
            f"These rules are simplified: they are at most {bound_text(loss)} worse than the best "
            f"policy, from {'any state' if rules.start_loss is None else 'the start'}. The table "
            "at the end has the exact actions."
        )
    lines = [_rule(rule, len(rules) == 1) for rule in rules]
    return joined(tag("ol.rules", lines), tag("p.note", " ".join(notes)))


def _listed(found: Findings, states: Ints) -> Html:
    names = state_texts(found.mdp, states)
    return table({"in this state": names, "do this": found.action_texts(states)})


def _instructions(found: Findings) -> Html:
    acting, exact = np.flatnonzero(~found.mdp.is_terminal), found.exact_rules
    is_plan = hasattr(found.result, "horizon")
    room = FEW_RULES if len(acting) > _LISTED or is_plan else len(acting) // 3
    if exact is not None and len(exact) <= room:
        return _rules(exact, found)
    if len(acting) <= _LISTED and not is_plan:
        return _listed(found, acting)
    if found.simple_rules:
        first = _rules(found.simple_rules, found)
    else:
        busiest = found.commonest(6)
        remark = (
            "No short list of rules was found for this policy. This is what it does"
            f"{' first' * is_plan} in {'its commonest' if found.whereabouts else 'some'} states; "
            "the table at the end has more."
        )
        first = joined(tag("p", remark), _listed(found, busiest))
    if exact is None:
        return first
    heading = tag("summary", f"The exact policy, in {len(exact)} rules")
    return joined(first, tag("details", heading, _rules(exact, found)))


def _policy(found: Findings) -> Html:
    caption = found.moment
    if found.is_tiny:
        drawing = drawing_of(found.result)
        panels = [overviews.Panel(drawing.draw, drawing.size)]
    elif schedule := overviews.schedule_panel(found.result):
        panels, caption = [schedule], ""
    else:
        panels = overviews.action_panels(found.result)[:2]
    pictures = [picture(panel, "The policy's action in each state", caption) for panel in panels]
    if len(pictures) > 1:
        return joined(_instructions(found), tag("div.charts", pictures))
    return tag("div.charts", tag("div", _instructions(found)), pictures)


def _cautions(found: Findings) -> Html | None:
    """The result's own notes, but for those that the report has put in other words."""
    mdp = found.mdp
    told = ("At the start:", "Gain at the start:", "Price of ", "Terminal states:", "One policy is")
    measures = tuple(f"{name} from the start:" for name in mdp.measures)
    notes = [note for note in found.asked.notes() if not note.startswith(told + measures)]
    return tag("div.cautions", [tag("p", note) for note in notes]) if notes else None


def summary(found: Findings) -> Html:
    """Return the first screen."""
    accuracy = (
        "The first figure is proved right for this model, to within its last digit. How well the "
        "model describes the world is not checked."
    )
    top = (
        tag("p.lead", _lead(found)),
        tag("div.cards", _cards(found)),
        tag("p.note", accuracy),
        _cautions(found),
    )
    if len(found.mdp.action_labels) == 1 or found.mdp.is_terminal.all():
        return joined(top)
    heading = tag("h2", "What to do" if found.is_optimised else "What the policy does")
    if not found.parts:
        return joined(top, tag("section", heading, _policy(found)))
    chances = found.result.policy.chances.tolist()
    policies = [
        (
            tag("h3", f"Policy {k}, with a chance of {percent(chance)}"),
            _policy(part) if k < 4 else _instructions(part),
        )
        for k, (chance, part) in enumerate(zip(chances, found.parts, strict=True), 1)
    ]
    draw = tag("p", "Draw one of these policies at random, once, and then keep to it.")
    return joined(top, tag("section", heading, draw, policies))
