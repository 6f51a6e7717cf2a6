"""Playing a series of games between two players."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from mdpkit.backgammon.player import Player
from mdpkit.backgammon.rules import START, Board, flip, moves, points_won
from mdpkit.errors import ModelError
from mdpkit.models.rows import frozen
from mdpkit.models.settings import whole
from mdpkit.runtime import progress

if TYPE_CHECKING:
    import pandas

Chooser = Callable[[Board, tuple[int, int]], Any]


@dataclass(frozen=True, eq=False, repr=False)
class Match:
    """The first player's `points` in each game: ±1, ±2 for a gammon and ±3 for a backgammon."""

    points: NDArray[np.int64]

    @property
    def win_rate(self) -> float:
        """The share of games that the first player won."""
        return float(np.mean(self.points > 0))

    @property
    def standard_error(self) -> float:
        """The standard error of `win_rate`."""
        return math.sqrt(self.win_rate * (1 - self.win_rate) / len(self.points))

    def to_frame(self) -> "pandas.DataFrame":
        """Return a row per game, with the first player's points."""
        import pandas

        return pandas.DataFrame({"game": np.arange(1, len(self.points) + 1), "points": self.points})

    def to_dict(self) -> dict[str, Any]:
        """Return plain data, which `json` can write."""
        rates = {"win_rate": self.win_rate, "standard_error": self.standard_error}
        return {"games": len(self.points), **rates, "points": self.points.tolist()}

    def __repr__(self) -> str:
        return (
            f"Won {self.win_rate:.1%} ± {self.standard_error:.1%} of {len(self.points):,} games, "
            f"{self.points.mean():+.2f} points a game"
        )


def _refereed(player: Player | Chooser | None, rng: np.random.Generator) -> Chooser:
    """Return a chooser that gives a legal board, or the same board where there is no play."""
    if type(player) is Player:
        return player.choose
    ask: Any = getattr(player, "choose", player)
    if ask is not None and not callable(ask):
        raise ModelError(f"A player is a function of (board, dice), or has `choose`; not {ask!r}.")

    def choose(board: Board, dice: tuple[int, int]) -> Board:
        if not (legal := moves(board, dice)):
            return board
        if ask is None:
            return legal[rng.integers(len(legal))]
        answer = ask(board, dice)
        try:
            theirs, mine = answer
            return legal[legal.index((tuple(theirs), tuple(mine)))]
        except (TypeError, ValueError):
            raise ModelError(
                f"A player answered {answer!r} to the dice {dice} on the board {board}. "
                "It must return one of moves(board, dice)."
            ) from None

    return choose


def _game(choosers: list[Chooser], opener: int, rng: np.random.Generator) -> int:
    board, dice = START, (rng.permutation(6)[:2] + 1).tolist()
    for turn in count(opener):
        board = choosers[turn % 2](board, (dice[0], dice[1]))
        if points := points_won(board):
            break
        board, dice = flip(board), [1 + die for die in divmod(int(rng.integers(36)), 6)]
    return -points if turn % 2 else points


def match(
    player: Player | Chooser | None,
    opponent: Player | Chooser | None = None,
    *,
    games: int = 1000,
    seed: int = 0,
) -> Match:
    """Play games between two players, who take turns to open.

    Parameters
    ----------
    player, opponent : Player, callable or None
        A function ``choose(board, dice)``, or an object with that method, must return one of
        ``moves(board, dice)``. It is not asked where there is none. ``None`` plays at random.
    games, seed : int

    Examples
    --------
    >>> def hit(board, dice):
    ...     return max(moves(board, dice), key=lambda after: after[0][24])
    >>> match(hit, games=10)
    Won ... of 10 games, ... points a game
    """
    games, rng = whole("games", games, 1), np.random.default_rng(whole("seed", seed))
    choosers = [_refereed(player, rng), _refereed(opponent, rng)]
    points = []
    for game in range(games):
        points.append(_game(choosers, game % 2, rng))
        progress.report("games", game + 1, games)
    return Match(frozen(points, np.int64))
