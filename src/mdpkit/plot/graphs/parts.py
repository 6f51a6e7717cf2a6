"""What a graph shows of a model: its nodes and arrows, with their words."""

from typing import Any, NamedTuple

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.label_parts import is_number
from mdpkit.plot import cells, style
from mdpkit.plot.content import Content

#: The most states and actions that are drawn.
MOST_STATES, MOST_ACTIONS = 40, 120
#: More actions or arrows than these are not legible, and are thinned unless the caller says no.
_ACTIONS, _ARROWS = 64, 100


class Node(NamedTuple):
    """A box. Its kind is "state", "start", "terminal", "copy", "action" or "chosen"."""

    kind: str
    name: str
    detail: str = ""
    #: The node that it stays close to, or −1 for a state.
    anchor: int = -1


class Arrow(NamedTuple):
    """From a state to one of its actions, if it has no chance; or on to a next state."""

    tail: int
    head: int
    chance: float | None
    text: str
    is_chosen: bool


class Parts(NamedTuple):
    """The first nodes are the states with the given indices."""

    states: list[int]
    nodes: list[Node]
    arrows: list[Arrow]
    notes: list[str]

    def _link(self, arrow: Arrow) -> tuple[int, int]:
        """Return the two states between which an arrow leads; one state twice, for an action's."""
        anchors = (self.nodes[k].anchor for k in arrow[:2])
        tail, head = (k if x < 0 else x for k, x in zip(arrow[:2], anchors, strict=True))
        return tail, head

    def links(self) -> set[tuple[int, int]]:
        """Return the pairs of different states of which the first may lead to the second."""
        return {link for link in map(self._link, self.arrows) if link[0] != link[1]}

    def with_copies(self, links: set[tuple[int, int]], are_shared: bool) -> "Parts":
        """Let the arrows of some links end in a copy of their state, close to where they start."""
        nodes, arrows, copies = list(self.nodes), [], dict[Any, int]()
        for arrow in self.arrows:
            if (link := self._link(arrow)) in links:
                head = copies.setdefault(link if are_shared else arrow, len(nodes))
                if head == len(nodes):
                    nodes.append(Node("copy", nodes[arrow.head].name, "", arrow.tail))
                arrow = arrow._replace(head=head)
            arrows.append(arrow)
        return self._replace(nodes=nodes, arrows=arrows)


class _Action(NamedTuple):
    state: int
    name: str
    is_chosen: bool
    #: The chance of each next state's index, and its mean reward.
    outcomes: dict[int, tuple[float, float]]


def _pay_text(mdp: Any, amount: float) -> str:
    (text,) = cells.number_texts(np.array([float(f"{amount:.4g}")]))
    text = text.rstrip("0").rstrip(".") if "." in text and "e" not in text else text
    return f"cost {text}" if mdp.minimize else "+" * bool(amount > 0) + text


def _chance_text(chance: float) -> str:
    text = f"{chance:.3g}" if len(f"{chance:.6g}") <= 5 else f"{chance:.2g}"
    return ">0.99" if text == "1" else text.replace("e-0", "e-").replace("-", "−")


def _outcomes(mdp: Any, state: Any, action: Any) -> dict[int, tuple[float, float]]:
    sums: dict[int, Any] = {}
    for after, chance, reward in mdp.outcomes(state, action):
        if chance:
            index = mdp.states.index(after)
            sums[index] = sums.get(index, 0) + np.array([chance, chance * reward])
    return {index: (chance, total / chance) for index, (chance, total) in sums.items()}


def _actions(mdp: Any, content: Content, states: list[int], which: Any) -> tuple[Any, list[str]]:
    """Return the actions to draw, and a note if those are not all."""
    choices, chosen = content.choices, set()
    if choices is not None:
        # Of a mixed policy, an action that is seldom taken is not marked.
        kept = np.isin(choices.states, states) & (choices.weights >= 0.1)
        labels = choices.labels.take(choices.actions[kept]).tolist()
        chosen = set(zip(choices.states[kept].tolist(), labels, strict=True))
    pairs = [(k, action) for k in states for action in mdp.actions(mdp.states[k])]

    def name(action: Any) -> str:
        fields = mdp.action_labels.fields
        return style.short(
            f"{fields[0]} {action:g}" if len(fields) == 1 and is_number(action) else action, 18
        )

    def described(some: list[tuple[int, Any]]) -> list[_Action]:
        return [
            _Action(k, name(a), (k, a) in chosen, _outcomes(mdp, mdp.states[k], a)) for k, a in some
        ]

    if which is None and chosen:
        arrows = sum(len(x.outcomes) for x in described(pairs[:_ACTIONS]))
        is_light = len(pairs) <= _ACTIONS and arrows <= _ARROWS
        which = "all" if is_light else "best"
    shown = [pair for pair in pairs if which != "best" or pair in chosen]
    if len(shown) > MOST_ACTIONS:
        raise ModelError(
            f"A graph holds at most {MOST_ACTIONS} actions, and these states have {len(shown):,}. "
            "Draw a solution's with actions='best', choose fewer with states=, or use plot.model."
        )
    left = len(pairs) - len(shown)
    return described(shown), [f"{left:,} other action{'s' * (left > 1)} not drawn"] * bool(left)


def _least_chance(actions: list[_Action]) -> float:
    """Return the chance below which arrows are too many, leaving each action its likeliest."""
    lesser = sorted(p for x in actions for p, _ in sorted(x.outcomes.values())[:-1])[::-1]
    room = max(_ARROWS - len(actions), 0)
    return float(f"{lesser[room] * 1.05:.2g}") if len(lesser) > room else 0.0


def _state_node(mdp: Any, content: Content, index: int, value: str, ends: Any) -> Node:
    is_start = mdp.start is not None and mdp.start[index] > mdp.start.min()
    kind = "terminal" if ends[index] else "start" if is_start else "state"
    return Node(kind, style.short(content.states[index], 18), value)


def parts_of(mdp: Any, content: Content, states: list[int], which: Any, least: Any) -> Parts:
    """Return the graph of some states' actions, and of the states that those lead to."""
    actions, notes = _actions(mdp, content, states, which)
    least = _least_chance(actions) if least is None else least
    likely = [
        {k: x for k, x in a.outcomes.items() if x[0] >= min(least, max(a.outcomes.values())[0])}
        for a in actions
    ]
    if hidden := sum(len(a.outcomes) for a in actions) - sum(map(len, likely)):
        notes.append(f"{hidden:,} arrow{'s' * (hidden > 1)} with chances under {least:g} not drawn")
    states = sorted({*states, *(k for outcomes in likely for k in outcomes)})
    if len(states) > MOST_STATES:
        raise ModelError(
            f"A graph holds at most {MOST_STATES} states, and these lead to {len(states):,}. "
            "Choose fewer with states=, or leave unlikely ones out with least=."
        )
    place = {index: k for k, index in enumerate(states)}
    values = [""] * len(states)
    if content.values is not None:
        values = cells.number_texts(content.values[states])
    ends = mdp.is_terminal
    nodes = [_state_node(mdp, content, *x, ends) for x in zip(states, values, strict=True)]
    arrows, is_chain = [], len(mdp.action_labels) == 1
    for action, outcomes in zip(actions, likely, strict=True):
        pays = {_pay_text(mdp, pay) if pay else "" for _, pay in action.outcomes.values()}
        is_shared = len(pays) == 1
        tail, is_chosen = place[action.state], action.is_chosen and not is_chain
        if not is_chain:
            detail = next(iter(pays), "") * is_shared
            arrows.append(Arrow(tail, len(nodes), None, "", is_chosen))
            nodes.append(Node("chosen" if is_chosen else "action", action.name, detail, tail))
            tail = len(nodes) - 1
        for k, (chance, pay) in outcomes.items():
            words = [_chance_text(chance)] * (len(action.outcomes) > 1)
            words += [_pay_text(mdp, pay)] * bool(pay and (is_chain or not is_shared))
            arrows.append(Arrow(tail, place[k], chance, ": ".join(words), is_chosen))
    return Parts(states, nodes, arrows, notes)
