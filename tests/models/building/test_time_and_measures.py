"""Durations, rates, measures and steps: every way in gives one model, and files keep it."""

import io
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mdpkit as mk
from tests.support.applications import MAINTENANCE, QUEUE, random_arrays, roads_csv

CHANCES, REWARDS, MEASURES = random_arrays(np.random.default_rng(3), 4, 3, 3)
TIMES, FLOWS, SPEND = MEASURES["m0"] + 1, MEASURES["m1"], MEASURES["m2"]
REWARDS[1, 1] = -np.inf
WHERE = tuple(axis[::-1] for axis in np.nonzero(CHANCES))
PAIRS = WHERE[:2]
STEPS = """step,state,action,next_state,probability,reward,qaly
0,well,wait,well,0.9,1,2
0,well,wait,gone,0.1,0,0
1,well,wait,well,0.5,1,2
1,well,wait,gone,0.5,0,0
"""


def built(way, rates):
    """Build the same model in one of many ways."""
    weights = CHANCES / TIMES[:, :, None] if rates else CHANCES

    def options(form):
        time = {"rates": True} if rates else {"durations": form(TIMES)}
        amounts = {"measures": {"spend": form(SPEND)}, "measure_rates": {"wait": form(FLOWS)}}
        return {"reward_rate": form(FLOWS), "discount": 0.9, **time, **amounts}

    columns = *WHERE, weights[WHERE], REWARDS[PAIRS]
    if way == "arrays":
        return mk.MDP.from_arrays(weights, REWARDS, **options(lambda x: x))
    if way == "arrays by transition":
        flipped = weights.transpose(1, 0, 2)
        spread = options(lambda x: np.repeat(x.T[:, :, None], 4, 2))
        return mk.MDP.from_arrays(flipped, REWARDS, action_first=True, **spread)
    if way == "pairs":
        states, actions = np.divmod(np.arange(12)[::-1], 3)
        given = states, actions, weights[states, actions], REWARDS[states, actions]
        return mk.MDP.from_pairs(*given, **options(lambda x: x[states, actions]))
    if way == "outcomes":
        return mk.MDP.from_outcomes(range(4), range(3), columns, **options(lambda x: x[PAIRS]))
    if way == "rows":
        return mk.MDP.from_rows(zip(*columns, strict=True), **options(lambda x: x[PAIRS]))
    if way == "function":
        start = dict.fromkeys(range(4), 0.25)

        def outcomes(s, a):
            return [(t, weights[s, a, t], REWARDS[s, a]) for t in range(4) if weights[s, a, t]]

        functions = options(lambda x: lambda s, a: x[s, a])
        return mk.MDP.from_function(start, range(3), outcomes, **functions)
    headings = "state", "action", "next_state", "rate" if rates else "probability", "reward"
    frame = pd.DataFrame(dict(zip(headings, columns, strict=True)))
    frame = frame.assign(reward_rate=FLOWS[PAIRS], spend=SPEND[PAIRS], wait=FLOWS[PAIRS])
    frame = frame if rates else frame.assign(duration=TIMES[PAIRS])
    return mk.MDP.from_rows(frame, measures=["spend"], measure_rates=["wait"], discount=0.9)


def answers(mdp):
    best = mk.solve(mdp)
    states = sorted(mdp.states, key=str)
    return np.array(
        [[best.value(s), *(best.measure(m, s) for m in ("spend", "wait"))] for s in states]
    )


@pytest.mark.parametrize("rates", [False, True])
@pytest.mark.parametrize(
    "way", ["arrays", "arrays by transition", "pairs", "outcomes", "rows", "function", "frame"]
)
def test_every_constructor_gives_the_values_of_the_equations(way, rates):
    interest = -np.log(0.9)
    later = 1 / (1 + interest * TIMES) if rates else 0.9**TIMES
    lump, annuity = later if rates else 1, (1 - later) / interest
    paid, values = lump * REWARDS + annuity * FLOWS, np.zeros(4)
    for _ in range(400):
        values = (worth := paid + later * (CHANCES @ values)).max(axis=1)
    best = np.arange(4), worth.argmax(axis=1)
    amounts = np.array([x[best] for x in (paid, lump * SPEND, annuity * FLOWS)]).T
    expected = np.linalg.solve(np.eye(4) - later[best][:, None] * CHANCES[best], amounts)
    assert answers(built(way, rates)) == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("rates", [False, True])
@pytest.mark.parametrize("suffix", [".npz", ".csv", ".parquet", ".xlsx"])
def test_files_keep_time_and_measures(suffix, rates, tmp_path):
    mk.save(mdp := built("arrays", rates), path := tmp_path / f"model{suffix}")
    named = {"measures": ["spend"], "measure_rates": {"wait": "wait_rate"}, "discount": 0.9}
    again = mk.load(path, **{} if suffix == ".npz" else named)
    assert answers(again) == pytest.approx(answers(mdp), rel=1e-12)
    assert answers(pickle.loads(pickle.dumps(mdp))).tolist() == answers(mdp).tolist()


def test_only_a_file_with_the_new_fields_has_the_new_version(tmp_path):
    def version(mdp):
        mk.save(mdp, tmp_path / "m.npz")
        return json.loads(np.load(tmp_path / "m.npz")["header"].tobytes())["version"]

    old = mk.load(Path(__file__).parents[2] / "fixtures/machine-v1.npz")
    assert old.timing is None and not old.measures
    assert (version(old), version(built("arrays", True))) == (1, 2)
    assert mk.load(tmp_path / "m.npz", mmap="auto").timing.exponential
    with pytest.raises(mk.ModelError, match="durations or measures"):
        mk.load(tmp_path / "m.npz", mmap=True)


def test_a_weighted_model_has_the_blend_as_its_reward():
    mdp = built("arrays", True).replace(start=2)
    policy = mk.solve(mdp).policy
    own, blend = (mk.evaluate(x, policy) for x in (mdp, mdp.weighted(reward=3, spend=-2, wait=0.5)))
    expected = 3 * own.start_value - 2 * own.measure("spend") + own.measure("wait") / 2
    assert blend.start_value == pytest.approx(expected, rel=1e-12)
    assert {"spend", "wait"} <= set(own.to_frame().columns)
    assert "spend from the start" in repr(own)


@pytest.mark.parametrize("suffix", [".npz", ".csv", ".parquet"])
def test_a_step_column_gives_a_model_for_each_step(suffix, tmp_path):
    options = {"measures": ["qaly"], "discount": 1, "start": "well"}
    models = mk.StepModels.from_rows(pd.read_csv(io.StringIO(STEPS)), **options)
    mk.save(models, path := tmp_path / f"steps{suffix}")
    result = mk.evaluate_horizon(mk.load(path, **{} if suffix == ".npz" else options))
    assert (result.start_value, result.measure("qaly")) == pytest.approx((1.35, 2.7))


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        (
            QUEUE.replace("0,3,1", "0,-3,1"),
            {},
            "line 4: the rate of action 'serve' in state '1' is -3",
        ),
        (QUEUE.replace("0,3,1", "0,3,7"), {}, "lines 3-4: .* cost rate .* differs"),
        (QUEUE.replace("2,2,1", "2,inf,1").replace("0,3,1", "0,inf,1"), {}, "several infinite"),
        (QUEUE, {"durations": 2}, "leave the durations out"),
        (QUEUE, {"cost_rate": 2}, "given too"),
        (
            MAINTENANCE.replace("10,2", "10,-2"),
            {},
            "line 16: the duration .* is -2.\nIt cannot be neg",
        ),
        (MAINTENANCE.replace("10,2", "10,"), {}, "line 16: the duration .* is empty"),
        (
            MAINTENANCE + "5,idle,5,1,0,0\n",
            {},
            "line 17: time can stand still .* 'idle' in state '5'",
        ),
        (MAINTENANCE.replace("duration", "rate"), {}, "both a probability column"),
        (
            STEPS + "1,ill,wait,gone,1,0,0\n",
            {},
            "lines 2-3: step 0 has no rows for the state 'ill'",
        ),
        (STEPS.replace("\n1,", "\n2,"), {}, "none for step 1"),
        (STEPS.replace("\n1,", "\n0.5,"), {}, "line 4: the step is 0.5"),
        (STEPS.replace("gone,0.5", "gone,0.4"), {}, "lines 4-5: the probabilities"),
        (roads_csv(), {"measures": ["cash"]}, "no column is headed 'cash'"),
        (
            roads_csv() + "4,sell,4,1,0,n/a\n",
            {"measures": ["spend"]},
            "line 30: the measure 'spend'",
        ),
    ],
)
def test_a_bad_table_is_refused_with_the_place(text, options, words, tmp_path):
    (path := tmp_path / "model.csv").write_text(text)
    with pytest.raises(mk.ModelError, match=words):
        mk.load(path, discount=0.9, **options)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"durations": np.ones(7)}, "Shape the duration like the rewards"),
        ({"durations": 0}, "time can stand still"),
        ({"durations": lambda s, a, t: t - 1}, "the duration of action 0 in state 0 is -1"),
        ({"measures": {"m": lambda s, a: None}}, "is None, not a number"),
        ({"measures": {"m": np.inf}}, "Give a finite number"),
        ({"measures": ["m"]}, "maps names to amounts"),
        ({"measures": {"reward": 1}}, "cannot be called 'reward'"),
        ({"reward_rate": 1, "cost_rate": 1}, "both a reward rate and a cost rate"),
    ],
)
def test_bad_keywords_are_refused(options, words):
    with pytest.raises(mk.ModelError, match=f"(?i){words}"):
        mk.MDP.from_arrays(np.full((2, 1, 2), 0.5), [1, 2], discount=0.9, **options)


@pytest.mark.parametrize("suffix", [".drn", ".mdp"])
def test_a_format_without_measures_refuses_them(suffix, tmp_path):
    mdp = mk.MDP.from_rows([(0, 0, 0, 1, 1)], measures={"m": 2}, discount=1, start=0)
    with pytest.raises(mk.ModelError, match="measure 'm'"):
        mk.save(mdp, tmp_path / f"m{suffix}")
    mk.save(mdp.replace(measures=None), tmp_path / f"m{suffix}")
