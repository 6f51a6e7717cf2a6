"""Blackjack with an infinite deck."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import Any

from mdpkit.models.layout import Chart
from mdpkit.models.mdp import MDP

#: The chance of each card; an ace is 1.
DECK = {card: (4 if card == 10 else 1) / 13 for card in range(1, 11)}
PAYOFFS = {"win": 1, "draw": 0, "lose": -1}
FIELDS = "total", "dealer", "usable ace"
TABLE = Chart("dealer", "total", ({"usable ace": False}, {"usable ace": True}), {1: "A"})

#: A hand's total, and whether that counts an ace as 11.
Hand = tuple[int, bool]


def blackjack(*, discount: float = 1.0) -> MDP:
    """Blackjack against a fixed dealer, with an infinite deck (Sutton and Barto, example 5.1).

    The state is (the player's total from 12 to 21, the dealer's open card, whether the player has
    a usable ace); an ace shows as 1. The actions are "stick" and "hit", and the game ends in "win",
    "draw" or "lose". The dealer sticks on 17. At the start the player draws until the total is at
    least 12. Two cards that make 21 are the state (21, card, "natural"), which can only stick, and
    wins unless the dealer has a natural too.

    Parameters
    ----------
    discount : float

    Examples
    --------
    >>> blackjack().outcomes((21, 5, False), "hit")
    [('lose', 1.0, -1.0)]
    """
    rows: list[tuple[Any, ...]] = [
        ((total, card, usable), action, after, chance, PAYOFFS.get(after, 0))
        for total, card, usable in product(range(12, 22), DECK, (False, True))
        for action, outcomes in (
            ("stick", _stick(total, card)),
            ("hit", _hit((total, usable), card)),
        )
        for after, chance in _summed(outcomes).items()
    ]
    for card in DECK:
        tie = DECK.get({1: 10, 10: 1}.get(card, 0), 0)
        rows += [((21, card, "natural"), "stick", "win", 1 - tie, 1)]
        rows += [((21, card, "natural"), "stick", "draw", tie, 0)]
    mdp = MDP.from_rows(rows, start=_summed(_deal()), terminal=list(PAYOFFS), discount=discount)
    return mdp.named(FIELDS).replace(chart=TABLE)


def _summed(outcomes: Iterator[tuple[Any, float]]) -> dict[Any, float]:
    chances: dict[Any, float] = defaultdict(float)
    for outcome, chance in outcomes:
        chances[outcome] += chance
    return chances


def _add(hand: Hand, card: int) -> Hand:
    low = hand[0] - 10 * hand[1] + card
    usable = (hand[1] or card == 1) and low <= 11
    return low + 10 * usable, usable


@cache
def _draw_until(hand: Hand, least: int) -> dict[Hand, float]:
    """Return the chance of each hand that drawing up to a total of `least` ends with."""
    if hand[0] >= least:
        return {hand: 1.0}
    return _summed(
        (final, chance * later)
        for card, chance in DECK.items()
        for final, later in _draw_until(_add(hand, card), least).items()
    )


def _stick(total: int, card: int) -> Iterator[tuple[Any, float]]:
    for (dealer, _), chance in _draw_until(_add((0, False), card), 17).items():
        ahead = dealer > 21 or total > dealer
        yield "win" if ahead else "draw" if total == dealer else "lose", chance


def _hit(hand: Hand, card: int) -> Iterator[tuple[Any, float]]:
    for drawn, chance in DECK.items():
        total, usable = _add(hand, drawn)
        yield "lose" if total > 21 else (total, card, usable), chance


def _deal() -> Iterator[tuple[Any, float]]:
    for first, second, card in product(DECK, repeat=3):
        hand, chance = _add(_add((0, False), first), second), DECK[first] * DECK[second]
        for (total, usable), later in _draw_until(hand, 12).items():
            kind = "natural" if hand[0] == 21 else usable
            yield (total, card, kind), chance * DECK[card] * later
