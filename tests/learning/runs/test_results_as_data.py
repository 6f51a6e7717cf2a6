import json

import pandas as pd
import pytest

import mdpkit as mk

BET = mk.MDP.from_rows([((0, 1), "safe", "end", 1, 1), ((0, 1), "bold", "end", 1, 5)], discount=1)
LEARNER = mk.QLearning(step_size=1, initial=9)
CAR = [((x, 0.5), 1, -1, (x, 0.0), True) for x in (0.0, 1.0)]
RESULTS = {
    "run": lambda: mk.learn(BET, LEARNER, episodes=4),
    "snapshot": lambda: mk.learn(BET, LEARNER, episodes=4).snapshots[0],
    "simulation": lambda: mk.simulate(BET, episodes=1),
    "study": lambda: mk.compare(BET, mk.vary(LEARNER, step_size=[mk.Linear(1)]), steps=4, seeds=1),
    "fit": lambda: mk.lspi([("s", "go", 1, "s")], discount=0.5),
    "fit of features": lambda: mk.lspi(CAR, mk.Fourier(1), discount=0.5),
    "match": lambda: mk.backgammon.match(None, games=2),
    "player": lambda: mk.backgammon.train(0, hidden=2),
}


@pytest.mark.parametrize("make", RESULTS.values(), ids=RESULTS)
def test_a_result_is_exported_and_becomes_json_a_frame_and_a_file(make, tmp_path):
    result = make()
    assert type(result).__name__ in [*mk.__all__, *mk.backgammon.__all__]
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False)) == result.to_dict()
    mk.save(result, tmp_path / "result.csv")
    frame, saved = result.to_frame(), pd.read_csv(tmp_path / "result.csv")
    assert (list(saved), len(saved)) == (list(frame), len(frame))


def test_the_data_hold_the_answer():
    data = RESULTS["run"]().to_dict()
    assert data["values"] == {"(0, 1)": 5, "end": 0}
    assert data["policy"] == {"(0, 1)": "bold", "end": None}
    assert (data["episodes"], data["curves"]["step"]) == (4, [1, 2, 3, 4])
    played = mk.simulate(BET, {(0, 1): "bold"}, episodes=2).to_dict()
    assert (played["mean"], played["returns"]) == (5, [5, 5])
    assert played["trajectory"][0]["state"] == [0, 1]
    assert RESULTS["fit"]().to_dict()["values"] == pytest.approx({"s": 2}, abs=1e-4)
