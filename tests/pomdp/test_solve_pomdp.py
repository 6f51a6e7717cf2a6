from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mdpkit as mk
from mdpkit.pomdp import blocks, solve
from mdpkit.runtime import progress
from tests.support import DATA, exact, needs_data
from tests.support.hidden import Dense, dense_of, look_ahead, random_dense, references

SEEDS = st.integers(0, 10**6)
PUBLIC = [row for row in references() if row["lower"] and row["observations"] != "0"]


def finest(pomdp):
    """The plan at the limit of float64."""
    with pytest.raises(mk.PrecisionError, match="cannot certify") as caught:
        mk.solve_pomdp(pomdp, gap=1e-200, time_limit=60)
    return caught.value.partial


def after(pomdp, backups):
    """The plan after about so many backups, however fast the machine is."""
    solver = solve.Solver(pomdp, 1e-3, np.inf)

    def stop(task, done, total, note):
        if task == "searching" and done >= backups:
            raise TimeoutError

    try:
        with progress.listening(stop):
            return solver.plan(solver.run(np.inf))
    except TimeoutError:
        return solver.plan("time")


def assert_keeps_its_promise(plan, beliefs):
    """If one step by the plan loses nothing of its value, then by induction it earns that value."""
    pomdp, dense = plan.pomdp, dense_of(plan.pomdp)
    values, actions = plan.best(beliefs)
    joint = np.einsum(
        "bt,bto->bot", np.einsum("bs,bst->bt", beliefs, dense.P[actions]), dense.Z[actions]
    )
    later = plan.best(joint.reshape(-1, beliefs.shape[1]))[0].reshape(joint.shape[:2]).sum(1)
    earned = (beliefs * dense.rewards()[actions]).sum(1) + pomdp.discount * later
    assert (pomdp.mdp.sign * (earned - values) >= -1e-12 * (1 + np.abs(values))).all()
    assert pomdp.mdp.sign * plan.value() >= (-plan.upper if pomdp.minimize else plan.lower)


def beliefs_met(plan, count):
    rng, pomdp, agent, met = np.random.default_rng(0), plan.pomdp, plan.agent(), []
    while len(met) < count:
        met.append(agent.belief)
        if agent.belief[pomdp.mdp.is_terminal].any() or rng.random() < 0.05:
            agent.reset()
        else:
            chances = pomdp.observation_probabilities(agent.belief, agent.act())
            agent.observe(list(chances)[rng.choice(len(chances), p=list(chances.values()))])
    return np.array(met)


def test_the_tiger_has_its_closed_form_value_to_the_last_digits():
    # The best policy listens until one side has been heard twice more than the other.
    p, g = Fraction(7, 8), Fraction(0.95)
    rows = [(0, "listen", 1, p, -1), (0, "listen", -1, 1 - p, -1)]
    rows += [(k, "listen", k + 1, p, -1) for k in (-1, 1)]
    rows += [(k, "listen", k - 1, 1 - p, -1) for k in (-1, 1)]
    rows += [(2, "listen", 0, 1, 10), (-2, "listen", 0, 1, -100)]
    chain = exact.build(rows)
    value = exact.evaluate(chain, dict.fromkeys(chain, "listen"), "discounted", g)[0]
    plan = finest(mk.problems.tiger(0.875))
    assert plan.lower <= value <= plan.upper < plan.lower + 1e-9


@settings(max_examples=60)
@given(SEEDS, st.integers(1, 4), st.sampled_from([0, 0.1, 0.25]), st.booleans(), st.integers(0, 60))
def test_bounds_enclose_an_exhaustive_search_at_any_moment(seed, n, discount, costs, backups):
    dense, sign = random_dense(seed, n, 2, 2), -1 if costs else 1
    pomdp = dense.model(discount=discount, minimize=costs, start=dense.P[0, 0])
    value = sign * look_ahead(dense._replace(R=sign * dense.R), discount, pomdp.start[None], 8)[0]
    tail = 10 * discount**8 / (1 - discount) + 1e-13
    for plan in after(pomdp, backups), mk.solve_pomdp(pomdp, gap=1e-6, time_limit=None):
        _, lower, upper = plan.history.T
        assert (lower <= value + tail).all() and (upper >= value - tail).all()
        assert_keeps_its_promise(plan, np.random.default_rng(seed).dirichlet(np.ones(n), 50))
    assert plan.converged and plan.gap <= 1e-6
    chain = [plan.upper if costs else plan.lower, mk.fast_informed_bound(pomdp).value()]
    assert (sign * np.diff([*chain, mk.qmdp(pomdp).value()]) >= -2e-9).all()


@settings(max_examples=60)
@given(SEEDS, st.sampled_from([0.5, 0.9, 0.99]), st.sampled_from([1e-9, 1.0, 1e9]), st.booleans())
def test_bounds_allow_for_rounding_when_the_state_is_in_view(seed, discount, scale, in_blocks):
    P, _, R = random_dense(seed, 4, 2, 1)
    rows = [(s, a, t, P[a, s, t], scale * R[a, s, t, 0]) for a, s, t in np.ndindex(P.shape)]
    model = exact.build(rows)
    policies = (dict(enumerate(choice)) for choice in np.ndindex(2, 2, 2, 2))
    value = max(exact.evaluate(model, policy, "discounted", discount)[0] for policy in policies)
    mdp = mk.MDP.from_rows(rows, discount=discount, start=0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "SMALL", 0 if in_blocks else 64)
        plan = finest(mk.POMDP.from_mdp(mdp, lambda action, state: {state: 1}))
    assert plan.lower <= value <= plan.upper < plan.lower + 1e-6 * scale


@pytest.mark.parametrize(
    "pomdp",
    [
        random_dense(5, 12, 3, 3, 0.15).model(discount=0.9, start=0),
        random_dense(6, 80, 3, 6, 0.02).model(discount=0.9, minimize=True, start=0),
        mk.problems.rock_sample(4, 4, half_distance=2),
    ],
)
def test_the_plan_keeps_its_promise_after_much_pruning(pomdp):
    plan = after(pomdp, 3000)
    n = len(pomdp.states)
    anywhere = np.random.default_rng(0).dirichlet(np.full(n, 0.1), 30_000 // n)
    assert_keeps_its_promise(plan, np.vstack([beliefs_met(plan, 200), anywhere]))
    _, lower, upper = plan.history.T
    assert (np.diff(lower) >= -1e-9).all() and (np.diff(upper) <= 1e-9).all()
    assert plan.gap < 0.7 * (upper[0] - lower[0])


@settings(max_examples=40)
@given(SEEDS)
def test_blocks_do_not_change_the_answer(seed):
    dense = random_dense(seed, 7, 2, 9, 0.03)
    pomdp = dense.model(discount=0.6, start=dense.P[0, 0], terminal={6: 5.0})
    whole = mk.solve_pomdp(pomdp, time_limit=None)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "SMALL", 0)
        split = mk.solve_pomdp(pomdp, time_limit=None)
    assert max(whole.lower, split.lower) <= min(whole.upper, split.upper)


def test_the_rovers_position_is_found_to_be_known():
    plan = after(mk.problems.rock_sample(3, 4), 1)
    cells = [{plan.pomdp.states[s][:2] for s in block.states.tolist()} for block in plan.blocks]
    assert sorted(cells, key=min) == [{cell} for cell in np.ndindex(3, 3)]


def test_costs_are_minimised():
    P, Z, R = dense_of(mk.problems.tiger())
    plan = mk.solve_pomdp(Dense(P, Z, -R).model(discount=0.95, minimize=True))
    assert plan.lower <= -19.371368 <= plan.upper and plan.action([0.99, 0.01]) == 2
    assert f"costs at most {plan.bound_texts()[1]}" in repr(plan)


def test_a_huge_penalty_that_is_avoided_loosens_nothing():
    P, Z, R = (np.concatenate([array, array[-1:]]) for array in dense_of(mk.problems.tiger()))
    R[3, 0] = -1e15
    plan = mk.solve_pomdp(Dense(P, Z, R).model(discount=0.95), gap=1e-6)
    assert plan.converged and plan.lower == pytest.approx(19.371368, abs=2e-6)


@pytest.mark.parametrize(("start", "value"), [("a", 1 + 0.5 * 8), ("end", 8), ([0.5, 0.5], 6.5)])
def test_final_values_count(start, value):
    mdp = mk.MDP.from_rows([("a", "go", "end", 1, 1)], discount=0.5, terminal={"end": 8})
    plan = mk.solve_pomdp(mk.POMDP.from_mdp(mdp, lambda a, t: {"dark": 1}).replace(start=start))
    assert plan.lower <= value <= plan.upper and plan.value() == pytest.approx(value)
    assert plan.simulate(2000).mean == pytest.approx(value, abs=0.12)


def test_a_long_corridor_with_a_discount_near_one():
    plan = mk.solve_pomdp(mk.problems.t_maze(300, discount=0.9999), time_limit=None)
    assert plan.lower <= 4 * 0.9999**302 <= plan.upper


@pytest.mark.parametrize(
    ("limits", "name"), [({"time_limit": 0}, "time"), ({"memory_limit": 0}, "memory")]
)
def test_a_limit_gives_true_bounds_and_no_error(limits, name):
    pomdp = mk.problems.rock_sample(4, 4, half_distance=2)
    plan, best = mk.solve_pomdp(pomdp, **limits), mk.solve_pomdp(pomdp, gap=0.1, time_limit=None)
    assert not plan.converged and plan.limit == name and f"{name} limit" in repr(plan)
    assert plan.lower <= best.upper and best.lower <= plan.upper


@pytest.mark.parametrize(
    ("pomdp", "settings", "message"),
    [
        (mk.problems.tiger(discount=1), {}, "discount below 1.*--discount"),
        (mk.problems.forest(), {}, "For an MDP, use solve"),
        (mk.problems.tiger(), {"gap": 0}, "gap must be"),
        (mk.problems.tiger(), {"time_limit": -1}, "time_limit must be"),
    ],
)
def test_what_cannot_be_solved_is_refused(pomdp, settings, message):
    with pytest.raises(mk.ModelError, match=message):
        mk.solve_pomdp(pomdp, **settings)


@needs_data
@pytest.mark.parametrize("row", PUBLIC, ids=lambda row: row["file"])
def test_public_files_agree_with_sarsop_and_with_simulation(row):
    pomdp = mk.load(DATA / "pomdp" / row["file"], discount=float(row["discount"]))
    if row["converged"] == "yes":
        plan = mk.solve_pomdp(pomdp, time_limit=None)
    else:
        plan = after(pomdp, 1500)
    digits = 5e-6 * abs(float(row["upper"]))
    assert plan.lower <= float(row["upper"]) + digits and float(row["lower"]) - digits <= plan.upper
    low, high = plan.simulate(20 if pomdp.discount > 0.99 else 300).interval(0.9999)
    assert plan.lower <= high and low <= plan.upper
    if not pomdp.rescalings:
        assert mk.qmdp(pomdp).value() == pytest.approx(float(row["qmdp_value"]), abs=1e-7)


def test_a_converged_plan_does_not_depend_on_when_the_search_pauses(monkeypatch):
    search, bounds = solve.search.search, set()
    for steps in 1, 7, 10_000:
        monkeypatch.setattr(solve.search, "search", lambda m, g, _, n=steps: search(m, g, n))
        plan = mk.solve_pomdp(mk.problems.tiger(), time_limit=None)
        bounds.add((plan.lower, plan.upper, plan.n_vectors))
    assert len(bounds) == 1
