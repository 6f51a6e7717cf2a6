"""Durations, rates, measures and limits in factored models."""

import numpy as np
import pytest

import mdpkit as mk
from mdpkit.models.factored import model
from tests.support.factored import flattened, never_stored, random_description


def queue(**more):
    given = {
        "states": {"present": range(3)},
        "actions": {"wait": [0]},
        "shocks": {"jump": lambda present: {1: 2 * (present < 2), -1: 3 * (present > 0)}},
        "transitions": {"present": lambda present, jump: present + jump},
        "cost_rate": lambda present: present,
    }
    return mk.FactoredMDP(**given | {"rates": "jump", "discount": 1, "start": 0} | more)


def test_the_mean_length_of_a_queue(tmp_path):
    mdp = queue(measures={"served": lambda jump: jump < 0})
    best = mk.solve_average(mdp)
    assert best.start_value == pytest.approx(14 / 19)
    assert best.measure("served") == pytest.approx(3 * 10 / 19)
    assert mk.long_run_distribution(mdp, best).mean("present") == pytest.approx(14 / 19)
    mk.save(mdp, tmp_path / "queue.npz")
    assert mk.solve_average(mk.load(tmp_path / "queue.npz")).start_value == pytest.approx(14 / 19)
    with pytest.raises(mk.ModelError, match="durations or rates"):
        mk.solve_horizon(mdp, 3)


def test_switching_an_infinite_server_system():
    """Feinberg and Zhang: off at 4 customers and on at 38. A switch is an instant step."""

    def jumps(present, on, switch):
        rates = {"arrival": 2 * (present < 80), "departure": on * present}
        return {x: rate * (1 - switch) for x, rate in rates.items()} | {"switch": 1e9 * switch}

    system = mk.FactoredMDP(
        states={"present": range(81), "on": [0, 1]},
        actions={"switch": [0, 1]},
        shocks={"jump": jumps},
        rates="jump",
        transitions={
            "present": lambda present, jump: present + (jump == "arrival") - (jump == "departure"),
            "on": lambda on, switch: on ^ switch,
        },
        reward=lambda switch: 100 * switch,
        cost_rate=lambda present, on: present + 100 * on,
        discount=1,
    )
    best = mk.solve_average(system)
    assert best.gain(present=0, on=0) == pytest.approx(43.172606, abs=1e-6)
    assert [best.action((n, on)) for n, on in [(37, 0), (38, 0), (4, 1), (5, 1)]] == [0, 1, 1, 0]


def test_where_no_jump_comes_the_state_stays_and_nothing_is_paid(monkeypatch):
    never_stored(monkeypatch)
    lumps = {"reward": 5, "measures": {"jumps": 1}, "discount": 1 / np.e, "start": 1}
    mdp = queue(shocks={"jump": lambda present: {-1: 3 * present}}, **lumps)
    assert (best := mk.solve(mdp)).value(0) == 0
    assert best.value(1) == pytest.approx((1 + 3 * 5) / 4)
    assert best.measure("jumps") == pytest.approx(3 / 4)


def test_durations_agree_with_a_table():
    machine = mk.FactoredMDP(
        states={"worn": [0, 1]},
        actions={"fix": [0, 1]},
        shocks={"wear": {0: 0.75, 1: 0.25}},
        transitions={"worn": lambda worn, fix, wear: (worn | wear) * (1 - fix)},
        reward=lambda fix: -2 * fix,
        reward_rate=lambda worn, fix: 3 * (1 - worn) * (1 - fix),
        durations=lambda fix, wear: 1 + fix * (1 + wear),
        discount=0.9,
        start=0,
    )
    # A cycle runs for 4 days on average, and then stands for 2¼.
    assert mk.solve_average(machine).start_value == pytest.approx((12 - 2) / 6.25)
    best = mk.solve(machine)
    assert mk.evaluate(machine, [0, 1]).values == pytest.approx(best.values)
    run = mk.simulate(machine, best, episodes=500, max_steps=100)
    assert run.returns.mean() == pytest.approx(best.start_value, rel=0.1)
    assert mk.solve(machine.weighted(reward=2)).values == pytest.approx(2 * best.values)


@pytest.mark.parametrize("seed", range(4))
def test_measures_limits_and_frontiers_agree_with_a_flattening(seed, monkeypatch):
    never_stored(monkeypatch)
    monkeypatch.setattr(model, "MEDIUM", 0)
    given = random_description(seed, ends=seed == 3)
    given["reward"], spend = given["reward"][:1], given["reward"][1]
    mdp = mk.FactoredMDP(**given, measures={"spend": spend}, discount=0.8)
    mdp = mdp.replace(start=mdp.states[-1])
    counted = flattened(given | {"reward": [spend], "final": lambda: 0}, 0.8)[0]
    stored, last = mdp.stored(), {s: counted.actions(s)[-1] for s in mk.Policy.uniform(counted)}
    monkeypatch.setattr(mk.FactoredMDP, "stored", None)
    for policy in last, dict(mk.Policy(counted, last).softened(0.3)):
        for question in mk.evaluate, mk.evaluate_average, lambda *x: mk.evaluate_horizon(*x, 4):
            truth = question(counted, policy).values[-1]
            assert question(mdp, policy).measure("spend") == pytest.approx(truth)
    run = mk.simulate(mdp, last, episodes=2000, max_steps=40)
    assert run.measures["spend"].mean() == pytest.approx(
        mk.evaluate(counted, last).values[-1], abs=0.5
    )
    blend = {"reward": 0.5, "spend": -2}
    truth = mk.solve(stored.weighted(**blend))
    assert mk.solve(mdp.weighted(**blend)).values == pytest.approx(truth.values)
    for solve, average in (mk.solve, False), (mk.solve_average, True):
        if average:
            # Gains that differ between states need the whole model.
            monkeypatch.delattr(mk.FactoredMDP, "stored")
        corners = mk.frontier(stored, "spend", average=average).to_frame()
        limits = {"spend": corners["spend"].mean() + 1e-6}
        truth = solve(stored, limits=limits)
        found = mk.frontier(mdp, "spend", average=average).to_frame()
        assert found["value"].to_numpy() == pytest.approx(corners["value"].to_numpy())
        best = solve(mdp, limits=limits)
        assert best.start_value == pytest.approx(truth.start_value)
        again = (mk.evaluate_average if average else mk.evaluate)(mdp, best.policy)
        assert again.start_value == pytest.approx(truth.start_value)
        assert again.measure("spend") <= limits["spend"] + 1e-7


def test_a_measure_is_ignored_where_the_reward_bars_the_action():
    mdp = mk.FactoredMDP(
        states={"cake": range(3)},
        actions={"eaten": range(3)},
        transitions={"cake": lambda cake, eaten: cake - eaten},
        reward=lambda cake, eaten: np.where(eaten <= cake, eaten, -np.inf),
        measures={"left": lambda cake, eaten: np.sqrt(cake - eaten)},
        discount=0.5,
    )
    assert mk.solve(mdp.weighted(left=1)).values == pytest.approx(2 * np.sqrt([0, 1, 2]))
    assert not mdp.replace(measures=None).stored().measures and mdp.stored().measures


@pytest.mark.parametrize("is_small", [True, False])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"shocks": {"jump": {0: -1}}}, "rates of the shock jump must each be at least 0.*state"),
        ({"rates": "event"}, "rates= names the shock"),
        ({"durations": 2}, "leave the durations out"),
        ({"minimize": False}, "cost rate means minimising"),
        ({"monotone": "present"}, "monotone cannot be used"),
        (
            {"measures": {"x": lambda present: 1 / present}},
            "measure 'x' is not a finite.*present=0",
        ),
        ({"measures": {"x": lambda people: 1}}, "measure 'x' has the argument 'people'"),
        ({"states": {"present": range(3), "z": mk.tauchen(2, persistence=0, deviation=1)}}, "z mo"),
    ],
)
def test_bad_input_is_named(change, message, is_small, monkeypatch):
    monkeypatch.setattr(model, "SMALL", 10**4 * is_small)
    with pytest.raises(mk.ModelError, match=message):
        queue(**change)
