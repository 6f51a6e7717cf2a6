"""A trained backgammon player, and its file."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from mdpkit.backgammon.network import BIAS, Network, Singles, best_play, evaluate
from mdpkit.backgammon.rules import (
    MOST_PLAYS,
    PLACES,
    START,
    Board,
    Plays,
    boards_of,
    counts_of,
    flip,
    legal_plays,
    points_won,
)
from mdpkit.backgammon.self_play import play_and_learn
from mdpkit.errors import ModelError
from mdpkit.formats.npz.container import Archive, open_archive, write_archive
from mdpkit.formats.streams import check_options, suffix_of
from mdpkit.models.settings import probability, real, whole
from mdpkit.runtime import progress
from mdpkit.runtime.files import PathLike

if TYPE_CHECKING:
    import pandas

VERSION = 1
MOST_HIDDEN = 1024
#: The step size has halved after this many games.
HALVING_GAMES = 50_000
_LONGEST_GAME, _GAMES_AT_ONCE = 2000, 100


@dataclass(frozen=True, eq=False)
class Player:
    """A network that plays backgammon, and all that its further training needs. See `train`."""

    network: Network = field(repr=False)
    games: int
    seed: int
    step_size: float
    trace_decay: float

    def _sums(self, boards: int) -> Singles:
        return np.empty((boards, self.network.inner.shape[1]), np.float32)

    def choose(self, board: Sequence[Sequence[int]], dice: Sequence[int]) -> Board:
        """Return the best of ``moves(board, dice)``, or the same board if there is none."""
        plays, first, stop = legal_plays(board, dice)
        best = best_play(self.network, plays, first, stop, self._sums(stop))
        return boards_of(plays.boards[best : best + 1])[0]

    def win_probability(self, board: Sequence[Sequence[int]]) -> float:
        """Estimate the chance that the side to move wins, before it rolls."""
        value = evaluate(self.network, counts_of(board)[::-1].copy(), self._sums(1)[0])
        return 1.0 if points_won(board) else 0.0 if points_won(flip(board)) else 1 - value

    def train(self, games: int) -> "Player":
        """Return a new player that has played `games` more, exactly as if it had never stopped."""
        total = self.games + whole("games", games)
        network = Network(*(weights.copy() for weights in self.network))
        history = np.empty((_LONGEST_GAME, 2, PLACES), np.int8)
        work = Plays.from_board(START), history, self._sums(MOST_PLAYS)
        for first in range(self.games, total, _GAMES_AT_ONCE):
            stop = min(first + _GAMES_AT_ONCE, total)
            # Game k takes the k-th number of the seed's stream, wherever training resumes.
            streams = np.random.PCG64(self.seed).advance(first).random_raw(stop - first)
            step_sizes = self.step_size / (1 + np.arange(first, stop) / HALVING_GAMES)
            play_and_learn(network, counts_of(START), streams, step_sizes, self.trace_decay, *work)
            progress.report("games", stop - self.games, total - self.games)
        return replace(self, network=network, games=total)

    def to_frame(self) -> "pandas.DataFrame":
        """Return a row per weight: its layer, the unit that it reads and the unit that it feeds."""
        import pandas

        layers = []
        for layer, weights in self.network._asdict().items():
            source, target = np.indices(weights.reshape(len(weights), -1).shape).reshape(2, -1)
            columns = {"layer": layer, "from": source, "to": target, "weight": weights.ravel()}
            layers.append(pandas.DataFrame(columns))
        return pandas.concat(layers, ignore_index=True)

    def to_dict(self) -> dict[str, Any]:
        """Return the settings and the weights as plain data, which `json` can write."""
        settings, layers = pack(self)
        return settings | {layer: weights.tolist() for layer, weights in layers.items()}

    def save(self, path: PathLike) -> None:
        """Write the player to an .npz file, for `load`."""
        if suffix_of(path) != ".npz":
            raise ModelError(f"Cannot write {path}: a player is saved in an .npz file.")
        write_archive(path, "Player", VERSION, *pack(self))


def _player(network: Network, games: Any, seed: Any, step_size: Any, trace_decay: Any) -> Player:
    return Player(
        network,
        whole("games", games),
        whole("seed", seed, 0, 2**53),
        real("step_size", step_size, 0, 1),
        probability("trace_decay", trace_decay),
    )


def train(
    games: int = 1_000_000,
    *,
    seed: int = 0,
    hidden: int = 80,
    step_size: float = 0.02,
    trace_decay: float = 0.5,
) -> Player:
    """Train a player from nothing, by TD(λ) in games against itself (Tesauro 1995).

    Parameters
    ----------
    games : int
    seed : int
        Fixes the first weights and the dice. On one machine, the same seed gives the same bits.
    hidden : int
        The number of hidden units.
    step_size : float
        α at the start. After k games it is α / (1 + k / 50,000).
    trace_decay : float
        λ.

    Examples
    --------
    >>> train(games=20, seed=1).train(10)
    Player(games=30, seed=1, step_size=0.02, trace_decay=0.5)
    """
    hidden = whole("hidden", hidden, 1, MOST_HIDDEN)
    rng = np.random.default_rng([whole("seed", seed), 1])
    inner, outer = rng.normal(0, 0.1, (BIAS + 1, hidden)), rng.normal(0, 0.1, hidden + 1)
    network = Network(inner.astype(np.float32), outer.astype(np.float32))
    return _player(network, 0, seed, step_size, trace_decay).train(games)


def pack(player: Player) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the header and the arrays of a player's file."""
    header = {name: x for name, x in vars(player).items() if name != "network"}
    return header, player.network._asdict()


def unpack(archive: Archive, **options: Any) -> Player:
    """The inverse of `pack`."""
    check_options(archive.path, options, ())
    inner, outer = archive.array("inner", np.float32, 2), archive.array("outer", np.float32, 1)
    fits = inner.shape == (BIAS + 1, len(outer) - 1) and len(outer) <= MOST_HIDDEN + 1
    if not (fits and np.isfinite(inner).all() and np.isfinite(outer).all()):
        raise ValueError("the weights do not form a network")
    settings = (archive.header[name] for name in ("games", "seed", "step_size", "trace_decay"))
    return _player(Network(inner.copy(), outer.copy()), *settings)


def load(path: PathLike) -> Player:
    """Read a player that `Player.save` wrote."""
    with open_archive(path) as archive:
        archive.expect("Player", VERSION)
        return unpack(archive)
