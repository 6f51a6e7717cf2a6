from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import chisquare

import mdpkit as mk
from mdpkit import backgammon
from mdpkit.backgammon import START, flip, match, moves, points_won, train
from mdpkit.backgammon.network import Network
from mdpkit.backgammon.rules import counts_of
from mdpkit.backgammon.self_play import _roll, learn_from
from mdpkit.formats.npz.container import write_archive


@pytest.fixture(scope="module")
def player():
    return train(games=3000, seed=0)


def inputs(board):
    """Tesauro's encoding as Sutton and Barto give it in section 16.1, then a bias."""
    x = []
    for side in board:
        for n in side[:24]:
            x += [n >= 1, n >= 2, n >= 3, max(n - 3, 0) / 2]
        x += [side[24] / 2, (15 - sum(side)) / 15]
    return np.array([*x, 1.0])


def log_odds(weights, board):
    inner, outer = weights
    sums = inputs(board) @ inner
    return outer[:-1] @ (sums / (1 + abs(sums))) + outer[-1]


def random_game(seed):
    """Yield the board before each turn, the dice, and the board after."""
    rng, board = np.random.default_rng(seed), START
    while not points_won(flip(board)):
        dice = rng.integers(1, 7, 2)
        choices = moves(board, dice) or [board]
        after = choices[rng.integers(len(choices))]
        yield board, dice, after
        board = flip(after)


def test_the_choice_is_the_best_under_a_plain_dense_network(player):
    for board, dice, _ in (turn for seed in range(5) for turn in random_game(seed)):
        odds = {
            after: np.inf if points_won(after) else log_odds(player.network, after)
            for after in moves(board, dice) or [board]
        }
        assert odds[player.choose(board, dice)] >= max(odds.values()) - 1e-4
        expected = 1 / (1 + np.exp(log_odds(player.network, flip(board))))
        assert player.win_probability(board) == pytest.approx(expected, abs=1e-5)


def test_a_games_changes_are_those_of_td_lambda_with_traces():
    rng, step_size, decay = np.random.default_rng(0), 1e-5, 0.7
    weights = [rng.normal(0, 0.1, (197, 3)).astype("f4"), rng.normal(0, 1, 4).astype("f4")]
    boards = [after for *_, after in random_game(0)]
    network = Network(*(w.copy() for w in weights))
    counts = np.array([counts_of(board) for board in boards])
    learn_from(network, counts, step_size, decay, np.empty(3, "f4"))

    # From the first side's view, the other side's boards have their log-odds negated.
    def odds(w, t):
        return (-1) ** t * log_odds(w, boards[t])

    values = [1 / (1 + np.exp(-odds(weights, t))) for t in range(len(boards) - 1)]
    values.append(len(boards) % 2)
    for _ in range(5):
        direction = [rng.normal(size=w.shape) for w in weights]
        nudged = [w + 1e-7 * d for w, d in zip(weights, direction, strict=True)]
        trace = expected = 0
        for t in range(len(boards) - 1):
            trace = decay * trace + (odds(nudged, t) - odds(weights, t)) / 1e-7
            expected += (values[t + 1] - values[t]) * trace
        change = sum(
            np.sum((a - b) * d) for a, b, d in zip(network, weights, direction, strict=True)
        )
        assert change / step_size == pytest.approx(expected, rel=0.02, abs=0.1)


def test_the_dice_are_fair_and_no_game_opens_with_a_double():
    streams = np.random.PCG64(0).random_raw(6000)
    openings = Counter(_roll(stream, 0) for stream in streams)
    assert len(openings) == 15 and all(high > low for high, low in openings)
    assert chisquare(list(openings.values())).pvalue > 0.001
    rolls = Counter(_roll(streams[0], turn) for turn in range(1, 7201))
    expected = [200 if high == low else 400 for high, low in rolls]
    assert chisquare(list(rolls.values()), expected).pvalue > 0.001


def test_brief_training_beats_random_play(player):
    assert match(player, games=200).win_rate > 0.95
    assert match(None, player.choose, games=50).points.mean() < -1


def test_equal_players_win_equally_often():
    result = match(None, None, games=200, seed=3)
    assert abs(result.win_rate - 0.5) < 3 * result.standard_error < 0.11
    assert set(result.points) == {-3, -2, -1, 1, 2, 3}
    assert match(None, None, games=20, seed=3).points.tolist() == result.points[:20].tolist()


def test_training_resumed_from_a_file_has_the_bits_of_an_unbroken_run(tmp_path):
    settings = {"seed": 7, "hidden": 21, "step_size": 0.05, "trace_decay": 0.8}
    first = train(games=130, **settings)
    first.save(tmp_path / "a.npz")
    mk.save(first, tmp_path / "b.npz")
    unbroken = train(games=300, **settings)
    for start in first, first, backgammon.load(tmp_path / "a.npz"), mk.load(tmp_path / "b.npz"):
        resumed = start.train(170)
        assert resumed.games == 300
        assert all(map(np.array_equal, resumed.network, unbroken.network))
    other = train(games=300, **settings | {"seed": 8})
    assert not np.array_equal(other.network.inner, unbroken.network.inner)


def test_a_file_of_version_1_opens_and_plays():
    saved = backgammon.load(Path(__file__).parents[1] / "fixtures" / "backgammon_player.npz")
    assert (saved.games, saved.seed, saved.network.inner.shape) == (5000, 0, (197, 4))
    assert match(saved, games=40).win_rate > 0.9


def test_bad_files_settings_and_answers_are_refused(tmp_path, player):
    header = {"games": 0, "seed": 0, "step_size": 0.1, "trace_decay": 0}
    arrays = {"inner": player.network.inner[:100], "outer": player.network.outer}
    write_archive(tmp_path / "short.npz", "Player", 1, header, arrays)
    mk.save(mk.MDP.from_rows([(0, 0, 0, 1, 0)], discount=0.5), tmp_path / "mdp.npz")
    for call, message in [
        (lambda: backgammon.load(tmp_path / "short.npz"), "damaged"),
        (lambda: backgammon.load(tmp_path / "mdp.npz"), "MDP, not a Player"),
        (lambda: player.save(tmp_path / "player.pkl"), r"\.npz"),
        (lambda: train(games=-1), "games"),
        (lambda: train(games=1, hidden=0), "hidden"),
        (lambda: train(games=1, trace_decay=2), "trace_decay"),
        (lambda: match(player, "pubeval"), "A player is"),
        (lambda: match(player, lambda board, dice: board), "must return one of"),
    ]:
        with pytest.raises(mk.ModelError, match=message):
            call()
