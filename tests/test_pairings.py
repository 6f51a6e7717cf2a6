"""Each kind of model meets each call that takes one: it gets the right answer, or a refusal.

All the kinds hold one machine. It is worn (0) or sound (1), and a sound one pays 4. Work costs 1
and makes it sound with chance 3/4, against 1/4 at rest. A step is discounted by 0.81. The timed
kinds take 2 units for a step, at a discount per unit that gives the same, so a call that passed
over their time would be found out.
"""

import inspect
import math
from functools import cache

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import mdpkit as mk


def outcomes(state, action):
    yield 0, 0.75 - 0.5 * action, 4.0 * state - action
    yield 1, 0.25 + 0.5 * action, 4.0 * state - action


ROWS = [(s, a, *outcome) for s in (0, 1) for a in (0, 1) for outcome in outcomes(s, a)]
LOG = [(s, a, r, t) for s, a, t, p, r in ROWS for _ in range(int(4 * p))]
PLAIN, TIMED = {"discount": 0.81, "start": 0}, {"discount": 0.9, "start": 0, "durations": 2}
WORK = {"measures": {"work": lambda s, a: a}}


def table(settings=PLAIN):
    return mk.MDP.from_rows(ROWS, **settings)


def factored(settings):
    return mk.FactoredMDP(
        states={"s": [0, 1]},
        actions={"a": [0, 1]},
        shocks={"luck": lambda a: {0: 0.75 - 0.5 * a, 1: 0.25 + 0.5 * a}},
        transitions={"s": lambda luck: luck},
        reward=lambda s, a: 4.0 * s - a,
        **settings,
    )


def with_intervals():
    rows = [(s, a, t, p - 0.125, p + 0.125, r) for s, a, t, p, r in ROWS]
    columns = ["state", "action", "next_state", "low", "high", "reward"]
    return mk.MDP.from_rows(pd.DataFrame(rows, columns=columns), **PLAIN)


def with_rates():
    # A jump pays its reward when it comes, which is one discount later.
    rows = [(s, a, t, p / 2, r) for s, a, t, p, r in ROWS]
    return mk.MDP.from_rates(rows, discount=math.exp((1 - 1 / 0.81) / 2), start=0)


def step(state, action, rng):
    return int(rng.random() < 0.25 + 0.5 * action), 4.0 * state - action, False


KINDS = {
    "table": table,
    "grid": lambda: mk.GridWorld("SG", slip=0.5, discount=0.81),
    "durations": lambda: table(TIMED | WORK),
    "rates": with_rates,
    "measures": lambda: table(PLAIN | WORK),
    "intervals": with_intervals,
    "estimated": lambda: mk.estimate(LOG, **PLAIN),
    "step-query": lambda: table(PLAIN | WORK).replace(objective="horizon", time_limit=3),
    "long-query": lambda: table(PLAIN | WORK).replace(objective="average"),
    "computed": lambda: mk.ComputedMDP(2, 2, outcomes, **PLAIN, **WORK),
    "factored": lambda: factored(PLAIN | WORK),
    "timed-factored": lambda: factored(TIMED),
    "pomdp": lambda: mk.POMDP.from_mdp(table(), lambda a, s: {s: 1}),
    "steps": lambda: mk.StepModels([table(PLAIN | WORK)] * 3),
    "list": lambda: [table(PLAIN | WORK)] * 3,
    "gymnasium": lambda: mk.to_gymnasium(table()),
    "simulator": lambda: mk.Simulator(lambda rng: 0, step, 2, states=2, discount=0.81),
}

#: Answers that are not numbers, or that other tests hold to theirs.
ANY = object()

# Working is best. It earns 2 a step after the first, and each unit of work gains 0.62.
RESTING, BEST, GOAL = 0.81 / 0.19, -1 + 2 * 0.81 / 0.19, 0.625 / (1 - 0.81 * 0.375)
THREE_WORKING = -1 + 2 * 0.81 + 2 * 0.81**2
THREE_BEST = THREE_WORKING + 0.81**2
WORST = -1 + 1.8 * 0.81 / 0.19

STORED, UNSTORED = "table measures intervals estimated", "computed factored"
EVEN, SLOW = f"{STORED} {UNSTORED}", "durations timed-factored"
LISTS, QUERIES, COUNTING = "steps list", "step-query long-query", f"measures {UNSTORED}"
KNOWN = f"{EVEN} {SLOW} rates grid {QUERIES}"
SAMPLED = f"{EVEN} grid {QUERIES} pomdp simulator"

DISCOUNTED = {f"{EVEN} {SLOW}": BEST, "rates": 0.81 * BEST, "grid": GOAL, "long-query": 2}
AVERAGE = {f"{EVEN} {QUERIES}": 2, f"{SLOW} rates": 1, "grid": 0}
TEXTBOOK = {STORED: BEST, "grid": GOAL}
ROBUST = {EVEN: WORST, f"grid step-query {LISTS}": ANY}
UNENDING = {f"{EVEN} {SLOW} rates {QUERIES}": math.inf, "grid": 1.6, LISTS: 3}


def working(model):
    if isinstance(model, mk.GridWorld):
        return {1: "east"}
    return {0: 1, 1: 1, (): 1} if isinstance(model, mk.POMDP) else {0: 1, 1: 1}


def follow(call, *arguments, **settings):
    return lambda model: call(model, working(model), *arguments, **settings)


def saved(name):
    def there_and_back(model):
        mk.save(model, name)
        return mk.load(name)

    return there_and_back


def policy_from_a_file(model):
    pd.DataFrame({"state": [0, 1], "action": [1, 1]}).to_csv("policy.csv", index=False)
    return mk.load_policy("policy.csv", model)


def run_from_a_file(model):
    mk.save(mk.learn(model, steps=5), "run.npz")
    return mk.load_run("run.npz", model)


#: Each call, and what the kinds that it takes are worth at the start. All others must be refused.
CALLS = {
    "solve": (mk.solve, DISCOUNTED | {"step-query": THREE_BEST}),
    "solve logit": (
        lambda m: mk.solve(m, temperature=1),
        {f"{EVEN} {SLOW}": RESTING + math.log(1 + math.exp(0.62)) / 0.19, "rates grid": ANY},
    ),
    "solve limits": (
        lambda m: mk.solve(m, limits={"work": 1}),
        {
            f"{COUNTING} durations": RESTING + 0.62,
            "long-query": 2,
            "step-query": 0.81 * 1.81 + 0.62,
        },
    ),
    "solve_average": (mk.solve_average, AVERAGE),
    "solve_horizon": (
        lambda m: mk.solve_horizon(m, 3),
        {f"{EVEN} {QUERIES} {LISTS}": THREE_BEST, "grid": ANY},
    ),
    "solve_robust": (lambda m: mk.solve_robust(m, l1=0.1), ROBUST),
    "solve_pomdp": (lambda m: mk.solve_pomdp(m, tol=1e-8).lower, {"pomdp": BEST}),
    "qmdp": (lambda m: mk.qmdp(m).value(), {"pomdp": BEST}),
    "fast_informed_bound": (lambda m: mk.fast_informed_bound(m).value(), {"pomdp": BEST}),
    "evaluate": (follow(mk.evaluate), DISCOUNTED | {"step-query": THREE_WORKING}),
    "evaluate_average": (follow(mk.evaluate_average), AVERAGE),
    "evaluate_horizon": (
        follow(mk.evaluate_horizon, 3),
        {f"{EVEN} {QUERIES} {LISTS}": THREE_WORKING, "grid": ANY},
    ),
    "evaluate_robust": (follow(mk.evaluate_robust, l1=0.1), ROBUST),
    "policy_loss": (
        lambda m: mk.policy_loss(m, working(m) if isinstance(m, mk.GridWorld) else {0: 0, 1: 0}),
        {f"{EVEN} {SLOW}": BEST - RESTING, "rates": 0.81 * (BEST - RESTING), "long-query": 1}
        | {f"step-query {LISTS}": 0.62 * 1.81, "grid": 0},
    ),
    "ending_chances": (
        lambda m: sum(follow(mk.ending_chances)(m).values()),
        {f"{KNOWN} {LISTS}": 0, "grid": 1},
    ),
    "long_run_distribution": (
        lambda m: follow(mk.long_run_distribution)(m)[1],
        {KNOWN: 0.75, "grid": 0, LISTS: 0.5},
    ),
    "expected_steps": (follow(mk.expected_steps), UNENDING),
    "expected_time": (follow(mk.expected_time), UNENDING),
    "bellman_terms": (follow(mk.bellman_terms, 1), {f"{EVEN} grid": ANY}),
    "frontier": (
        lambda m: mk.frontier(m, "work").values[-1],
        {f"{COUNTING} durations": BEST, "long-query": 2, f"step-query {LISTS}": THREE_BEST},
    ),
    "fit_rewards": (
        lambda m: mk.fit_rewards(m, [(0, 0), (1, 1)]).weights["work"],
        {f"{COUNTING} durations": -0.62},
    ),
    "sensitivity": (
        lambda m: mk.sensitivity(lambda x: m, {"x": (0, 1)}, points=2),
        DISCOUNTED | {f"step-query {LISTS}": THREE_BEST},
    ),
    "value_iteration": (mk.value_iteration, TEXTBOOK),
    "policy_iteration": (mk.policy_iteration, TEXTBOOK),
    "linear_program": (mk.linear_program, TEXTBOOK),
    "direct_evaluation": (follow(mk.direct_evaluation), TEXTBOOK),
    "iterative_evaluation": (follow(mk.iterative_evaluation), TEXTBOOK),
    "rtdp": (mk.rtdp, TEXTBOOK),
    "check": (mk.check, {KNOWN: ANY}),
    "load_policy": (policy_from_a_file, {f"{EVEN} {SLOW} rates {QUERIES} steps": ANY}),
    "save npz": (saved("model.npz"), {f"{KNOWN} pomdp steps": ANY}),
    "save npz and solve": (
        lambda m: mk.solve(saved("model.npz")(m)),
        DISCOUNTED | {"step-query": THREE_BEST},
    ),
    "save csv": (lambda m: mk.save(m, "model.csv"), {f"{KNOWN} steps": ANY}),
    "save drn": (lambda m: mk.save(m, "model.drn"), {"table grid estimated": ANY}),
    "save mdp": (
        lambda m: mk.solve(saved("model.mdp")(m)),
        {"table estimated": BEST, "grid": GOAL},
    ),
    "to_gymnasium": (mk.to_gymnasium, {SAMPLED: ANY}),
    "from_gymnasium": (
        lambda m: mk.solve(mk.from_gymnasium(m, discount=0.81)),
        {"gymnasium": BEST},
    ),
    "POMDP": (lambda m: mk.POMDP.from_mdp(m, lambda a, s: {s: 1}), {f"{STORED} grid": ANY}),
    "Simulator": (mk.Simulator.from_mdp, {"table grid estimated": ANY}),
    "StepModels": (lambda m: mk.StepModels([m]), {f"{STORED} grid durations rates {QUERIES}": ANY}),
    "Memory": (lambda m: mk.Memory(m, 1), {"pomdp": ANY}),
    "TreeSearch": (mk.TreeSearch, {f"{EVEN} grid {QUERIES} simulator": ANY}),
    "simulate": (
        follow(mk.simulate, episodes=2, max_steps=2),
        {f"{KNOWN} {LISTS} pomdp gymnasium simulator": ANY},
    ),
    "play": (follow(mk.play, episodes=2, max_steps=1), {"gymnasium": -1}),
    "learn, load_run": (run_from_a_file, {f"{KNOWN} pomdp gymnasium simulator": ANY}),
    "compare": (
        lambda m: mk.compare(m, [mk.QLearning()], steps=5, seeds=2),
        {f"{SAMPLED} gymnasium": ANY},
    ),
    "expected_updates": (
        lambda m: mk.expected_updates(m, mk.TD(), 1),
        {f"{STORED} grid {QUERIES}": ANY},
    ),
    "lspi": (
        lambda m: mk.lspi(LOG, env=m, max_iterations=9).value(0),
        {f"{EVEN} {QUERIES} pomdp gymnasium simulator": ANY},
    ),
    "plot.model": (lambda m: mk.plot.model(m, ax=plt.gca()), {KNOWN: ANY}),
    "plot.graph": (lambda m: mk.plot.graph(m, ax=plt.gca()), {KNOWN: ANY}),
    "plot.values": (lambda m: mk.plot.values(np.zeros(2), model=m, ax=plt.gca()), {KNOWN: ANY}),
}


@cache
def model_of(kind):
    return KINDS[kind]()


@pytest.mark.parametrize("name", CALLS)
def test_each_kind_is_answered_or_refused(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    call, answers = CALLS[name]
    expected = {kind: answer for kinds, answer in answers.items() for kind in kinds.split()}
    found = {}
    for kind in KINDS:
        model = model_of(kind)
        try:
            result = call(model)
        except mk.ModelError as error:
            assert kind not in expected, f"{kind}: {error}"
            continue
        if expected.get(kind, ANY) is ANY:
            found[kind] = ANY
        else:
            number = result.mean if isinstance(result, mk.Simulation) else result
            found[kind] = pytest.approx(getattr(number, "start_value", number), abs=1e-5)
    assert found == expected


def test_the_table_has_every_public_function_of_a_model():
    listed = {word for name in CALLS for word in name.replace(",", "").split()}
    for name in mk.__all__:
        if inspect.isfunction(call := getattr(mk, name)):
            takes_a_model = {"mdp", "pomdp", "env", "model"} & {*inspect.signature(call).parameters}
            assert name in listed or not takes_a_model


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("gymnasium", "not a Gymnasium environment. Read its table with from_gymnasium"),
        ("list", "use solve_horizon"),
        ("step-query", "query, which is about 3 steps. Use solve"),
        ("rates", "durations or rates"),
    ],
)
def test_a_refusal_names_the_cause_and_the_way_out(kind, words):
    with pytest.raises(mk.ModelError, match=words):
        mk.value_iteration(model_of(kind))


def test_every_plot_on_axes_takes_a_title():
    for name in mk.plot.__all__:
        keywords = inspect.signature(getattr(mk.plot, name)).parameters
        assert "title" in keywords or "ax" not in keywords
    front = mk.frontier(model_of("measures"), "work")
    assert mk.plot.frontier(front, title="Work").get_title() == "Work"
