"""The sections of a report that stand between its first screen and its table."""

from functools import partial
from typing import Any

import numpy as np

from mdpkit.models.label_parts import is_number
from mdpkit.models.mdp import MDP
from mdpkit.models.report import check
from mdpkit.models.rows import Floats, Ints
from mdpkit.models.variables import variables_of
from mdpkit.planning import AverageEvaluation
from mdpkit.plot import overviews, results
from mdpkit.plot.content import of_model
from mdpkit.plot.graphs.drawing import drawing_of, is_legible
from mdpkit.reporting.findings import Findings
from mdpkit.reporting.markup import Html, bars, picture, table, tag
from mdpkit.reporting.wording import amount, counted, percent, state_texts
from mdpkit.results.digits import rounded_up, value_text
from mdpkit.results.text import Bounded

#: The most rows of a short table, and the most bars of a chart.
_ROWS, _BARS = 6, 12


def _section(title: str, *content: Any) -> Html:
    return tag("section", tag("h2", title), content)


def _choices(found: Findings, title: str | None, states: Ints) -> Html:
    columns = {"state": state_texts(found.mdp, states), **found.choice_columns(states)}
    listed = table(columns | found.time_column(states), ["it loses", "time spent"])
    return tag("div", title and tag("h3", title), listed)


def margins(found: Findings) -> Html | None:
    """What the second-best action loses."""
    title = "How much each choice matters"
    if not (second := found.runners_up) or not len(states := np.flatnonzero(second.actions >= 0)):
        return None
    ties, when = int(second.is_tied.sum()), "first" if hasattr(found.result, "horizon") else "once"
    text = (
        f"Taking the second-best action {when}, and following the policy afterwards, "
        f"{'costs this much more' if found.mdp.minimize else 'loses this much'} in all. "
    )
    if second.is_complete:
        text += f"There is a choice in {counted(len(states), 'state')}"
    else:
        kind = "the commonest" if found.whereabouts else "its"
        text += f"This model is large, so this is known for only {len(states):,} of {kind} states"
    text += f", and in {ties:,} of them another action is just as good." if ties else "."
    if len(states) <= 2 * _ROWS:
        order = states[np.argsort(-second.losses[states], kind="stable")]
        return _section(title, tag("p", text), _choices(found, None, order))
    shares = found.shares[states]
    if np.count_nonzero(met := shares > 0.01 * shares.mean()) >= 2 * _ROWS:
        states, text = states[met], f"{text} The lists leave out states that are hardly ever met."
    losses = np.where(second.is_tied, 0, second.losses)[states]
    largest, least = (
        states[np.lexsort((-found.shares[states], x))[:_ROWS]] for x in (-losses, losses)
    )
    lists = (
        _choices(found, "The dearest mistakes", largest),
        _choices(found, "The closest calls", least),
    )
    return _section(title, tag("p", text), lists)


def _largest(title: str, names: Any, shares: Bounded, noun: str, most: int = 8) -> Html:
    """Return a bar for each of the largest shares, and one for the rest."""
    values, errors = shares
    order = np.argsort(-values, kind="stable")[: np.count_nonzero(values)]
    first, rest = np.split(order, [most + (len(order) == most + 1)])
    entries = list(zip(names(first), values[first], errors[first], strict=True))
    if len(rest):
        entries.append((counted(len(rest), f"other {noun}"), values[rest].sum(), errors.sum()))
    # The rest gets no bar, which could dwarf the others.
    return bars(
        title,
        [
            (x, share * (k < len(first)), percent(share, error))
            for k, (x, share, error) in enumerate(entries)
        ],
    )


def _by_variable(states: Any, shares: Bounded) -> list[Html]:
    """Return a chart for each of the first variables, whose numbers are put in ranges."""
    known, charts = variables_of(states), []
    met = np.flatnonzero(shares.values + shares.errors > 0)
    for name, values in list(known.variables.items())[:4]:
        places = known.places(name, met)
        is_numeric = len(values) > 0 and all(map(is_number, values[[0, -1]].tolist()))
        if len(values) < 2 or (len(known.variables) == 1 and not (is_numeric and len(values) > 20)):
            continue
        sums = Bounded._make(np.bincount(places + 1, x[met], len(values) + 1)[1:] for x in shares)
        if not sums.values.any():
            continue
        if not is_numeric:
            texts = partial(lambda own, chosen: [*map(value_text, own[chosen])], values)
            charts.append(_largest(f"By {name}", texts, sums, "value"))
            continue
        order = np.argsort(values)
        used = np.flatnonzero(sums.values[order] > 1e-6 * sums.values.max())
        order, entries = order[used[0] : used[-1] + 1], []
        width = -(-len(order) // _BARS)
        for group in np.split(order, range(width, len(order), width)):
            ends = dict.fromkeys(amount(x, 0, 4 if x % 1 else 12) for x in values[group[[0, -1]]])
            share, error = (x[group].sum() for x in sums)
            entries.append((" to ".join(ends), share, percent(share, error)))
        charts.append(bars(f"By {name}", entries))
    return charts


def _map(found: Findings, shares: Floats) -> Html:
    content = of_model(found.mdp, 100 * shares, "share of the time (%)")
    panel = overviews.Panel(
        partial(results.values, content, cmap="Blues"), results.shape_of(content).size
    )
    return picture(panel, "The share of the time in each cell")


def time_spent(found: Findings) -> Html | None:
    """Where the process spends its time, and where it ends."""
    title, mdp = "Where the time goes", found.mdp
    if (where := found.whereabouts) is None:
        if found.parts or mdp.is_terminal.all():
            return None
        return _section(title, tag("p", "The policy of this model was not followed for this page."))
    origin = "a state drawn at random" if mdp.start is None else "the start"
    names = partial(state_texts, mdp)
    shares = where.shares.values
    charts = [_map(found, shares)] if mdp.layout else _by_variable(mdp.states, where.shares)
    if not charts or (not mdp.layout and shares.max() > 0.05):
        charts.insert(0, _largest("The commonest states", names, where.shares, "state"))
    text = f"Following the policy from {origin}, this is how the time is shared {where.span}."
    if where.endings and not (
        where.span == "until it ends" and np.count_nonzero(where.endings.values) == 1
    ):
        heading = "Where it has ended by then" if "step" in where.span else "How it ends"
        charts.append(_largest(heading, names, where.endings, "ending"))
    return _section(title, tag("p", text), tag("div.charts", charts))


def values(found: Findings) -> Html:
    """The values, with their bound."""
    result, bound = found.result, rounded_up(found.result.error_bound)
    text = f"A state's value is the {found.noun} to expect from there on under this policy."
    text += " It counts the bonus for randomness." * hasattr(result, "temperature")
    if isinstance(found.sample, AverageEvaluation):
        text = (
            f"A state's gain is the average {found.noun} in the long run from there, and its bias "
            f"is the {found.noun} that starting there adds, once, to that average."
        )
    panels = overviews.value_panels(result)[:2]
    pictures = [picture(panel, "The value of each state", found.moment) for panel in panels]
    words = tag("p", f"{text} No {next(iter(found.numbers))} is off by more than {bound}.")
    return _section("What each state is worth", words, tag("div.charts", pictures))


def reading(found: Findings) -> Html:
    """What was read, for checking against what was meant."""
    mdp = found.mdp
    if isinstance(mdp, MDP):
        facts = check(mdp).facts(with_counts=False)
    else:
        facts = {"States": f"{len(mdp.states):,}", "Actions": f"{len(mdp.action_labels):,}"}
        for labels in mdp.states, mdp.action_labels:
            for name, own in getattr(labels, "variables", {}).items():
                texts = [value_text(x, 5) for x in (own if len(own) < 6 else own[[0, -1]])]
                listed = (", " if len(own) < 6 else " to ").join(texts)
                facts[f"{labels.kind.capitalize()} variable {name}"] = (
                    f"{len(own):,} values: {listed}"
                )
    if not isinstance(found.sample, AverageEvaluation):
        facts["Discount"] = f"{mdp.discount}" if mdp.discount < 1 else "none"
    rows = [tag("tr", tag("th", name, scope="row"), tag("td", x)) for name, x in facts.items()]
    drawn = None
    if is_legible(mdp) and not (found.is_tiny or mdp.layout):
        drawing = drawing_of(found.result)
        drawn = picture(overviews.Panel(drawing.draw, drawing.size), "The model as a graph")
    step = (
        tag("p", "This is the model of the first step.")
        if hasattr(found.sample, "horizon")
        else None
    )
    return _section("What was read", step, tag("table.facts", rows), drawn)
