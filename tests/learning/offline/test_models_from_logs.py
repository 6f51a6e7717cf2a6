import numpy as np
import pandas as pd
import pytest

import mdpkit as mk
from tests.support.learning import random_mdp

LOG = [
    ("new", "run", 10.5, "new", False),
    ("new", "run", 9.5, "new", False),
    ("new", "run", 7, "worn", False),
    ("worn", "fix", -5, "new", False),
    ("worn", "run", 0, "scrap", True),
]


def test_counts_become_probabilities_and_unseen_pairs_are_unavailable():
    mdp = mk.estimate(LOG, discount=0.9)
    assert mdp.outcomes("new", "run") == [("new", 2 / 3, 10), ("worn", 1 / 3, 7)]
    assert (mdp.actions("new"), mdp.terminal_states) == (["run"], ["scrap"])
    assert [mdp.count("new", *x) for x in (["run"], ["run", "worn"], ["fix"])] == [3, 1, 0]
    assert mdp.counts()["count"].tolist() == [2, 1, 1, 1]


@pytest.mark.parametrize(
    ("heading", "separator", "mark"),
    [("state,action,reward,next_state,done", ",", "."), ("S,A,R,Next State,Terminated", ";", ",")],
)
def test_files_and_frames_give_the_model_of_the_rows(tmp_path, heading, separator, mark):
    frame = pd.DataFrame(LOG, columns=heading.split(",")).assign(note="ignored")
    text = frame.to_csv(sep=separator, decimal=mark, index=False)
    (tmp_path / "log.csv").write_text(f"Machine log\n\n{text}{separator * 5}\n")
    expected = mk.estimate(LOG, discount=0.9)
    for source in (frame, tmp_path / "log.csv"):
        mdp = mk.estimate(source, discount=0.9)
        assert mdp.counts().equals(expected.counts())
        assert mdp.rows.rewards.tolist() == expected.rows.rewards.tolist()


def test_states_that_are_never_left_are_reported():
    log = [*LOG, ("new", "sell", 1, "yard"), ("yard", "wait", 0, "lost")]
    with pytest.raises(mk.ModelError, match="enters 'lost' and never leaves"):
        mk.estimate(log, discount=0.9)
    ended = mk.estimate(log, discount=0.9, never_left="terminal")
    assert (ended.terminal_states, ended.never_left) == (["scrap", "lost"], ("lost",))
    dropped = mk.estimate(log, discount=0.9, never_left="drop")
    assert (dropped.actions("new"), dropped.never_left) == (["run"], ("lost", "yard"))
    assert mk.solve(mk.estimate(log, discount=0.5, terminal={"lost": 8})).value("yard") == 4


def test_an_ending_in_a_state_that_also_goes_on_does_not_bootstrap():
    mdp = mk.estimate([("s", "go", 1, "s", False), ("s", "go", 1, "s", True)], discount=1)
    assert mk.solve(mdp).value("s") == pytest.approx(2)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a,go,,a,0", "line 3: the reward is empty"),
        ("a,GO,1,a,0", "actions 'go' and 'GO' look like one label"),
        ("a,go,1,,0", "line 3: this row has no next state"),
        ("a,go,1,a,maybe", "line 3: 'maybe' does not say whether"),
    ],
)
def test_a_bad_row_is_named(tmp_path, line, message):
    (tmp_path / "log.csv").write_text(f"state,action,reward,next state,done\na,go,1,a,0\n{line}\n")
    with pytest.raises(mk.ModelError, match=message):
        mk.estimate(tmp_path / "log.csv", discount=0.9)


def test_a_long_log_recovers_the_model_and_tabular_lspi_solves_it():
    truth = random_mdp(3)
    log = mk.simulate(truth, episodes=5000, trajectory_length=50_000).trajectory
    counted = mk.solve(mk.estimate(log, discount=0.8))
    fits = [mk.lspi(log, discount=0.8), mk.lspi(log, np.eye(5), env=truth)]
    for state in range(4):
        assert counted.q(state) == pytest.approx(mk.solve(truth).q(state), abs=0.1)
        for fit in fits:
            assert fit.converged
            assert fit.q(state) == pytest.approx(counted.q(state), abs=1e-4)


def test_lspi_drives_the_mountain_car_from_random_steps():
    car, rng = mk.problems.mountain_car(), np.random.default_rng(0)
    log = []
    for state in rng.uniform([-1.2, -0.07], [0.5, 0.07], (6000, 2)):
        action = int(rng.integers(-1, 2))
        following, reward, ended = car.step.py_func(tuple(state), action, rng)
        log.append((state, action, reward, np.array(following), ended))
    fit = mk.lspi(log, mk.Fourier(5), discount=0.98)
    assert mk.simulate(car, fit, episodes=10, max_steps=400).mean > -150


def test_a_listed_terminal_state_pays_its_final_value_whether_or_not_the_step_is_marked():
    log = [("a", "go", 0, "goal", True), ("a", "go", 0, "goal", False)]
    mdp = mk.estimate(log, discount=1, terminal={"goal": 10})
    assert mk.solve(mdp).value("a") == pytest.approx(10)
