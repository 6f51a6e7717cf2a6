"""Whether what is said of estimated models is true, over many simulated logs.

Run: python -m benchmarks.coverage [LOGS]
"""

import sys
from itertools import product
from typing import Any, NamedTuple

import numpy as np

import mdpkit as mk
from benchmarks import harness


class Case(NamedTuple):
    """A true model, a log's length, and how far a logged reward may be from its mean."""

    mdp: mk.MDP
    steps: int
    noise: float = 0.0
    skill: float = 0.0


def machine() -> mk.MDP:
    """Running a worn machine is cheap, until a rare breakdown."""
    rows = [
        *(("good", "run", t, p, 0) for t, p in [("good", 0.8), ("worn", 0.2)]),
        ("good", "service", "good", 1, 4),
        *(("worn", "run", t, p, 1) for t, p in [("worn", 0.9), ("broken", 0.1)]),
        *(("worn", "service", t, p, 6) for t, p in [("good", 0.9), ("worn", 0.1)]),
        ("broken", "replace", "good", 1, 40),
    ]
    return mk.MDP.from_rows(rows, discount=0.95, minimize=True, start="good")


def scattered(n: int = 12, actions: int = 3) -> mk.MDP:
    """Random rows with four outcomes each, and actions that are nearly tied."""
    rng = np.random.default_rng(1)
    chances = np.zeros((n, actions, n))
    for row in chances.reshape(-1, n):
        row[rng.choice(n, 4, replace=False)] = rng.dirichlet(np.ones(4))
    rewards = rng.random((n, 1)) + 0.1 * rng.random((n, actions))
    return mk.MDP.from_arrays(chances, rewards, action_first=False, discount=0.9, start=0)


def cases() -> dict[str, Case]:
    return {
        "machine": Case(machine(), 200),
        "forest": Case(mk.problems.forest(5, fire=0.25, wait_reward=3.0, discount=0.9), 300),
        "12 random states": Case(scattered(), 1000, 0.2),
    }


def log_of(case: Case, rng: np.random.Generator) -> list[tuple[Any, ...]]:
    """Follow one path. A best action is taken with the chance `skill`, and else any."""
    mdp, rows, log = case.mdp, case.mdp.rows, []
    state, sums, best = 0, np.cumsum(rows.probabilities), mk.solve(mdp).policy.choices
    for usual, pick, luck, noise in rng.random((case.steps, 4)).tolist():
        first, last = rows.first_pair[state : state + 2]
        pair = best[state] if usual < case.skill else first + int(pick * (last - first))
        outcome = int(sums.searchsorted(pair + luck * (1 - 1e-9) + 1e-10))
        paid = rows.rewards[pair] if mdp.outcome_rewards is None else mdp.outcome_rewards[outcome]
        paid, ahead = mdp.sign * paid + case.noise * (2 * noise - 1), int(rows.successors[outcome])
        log.append((mdp.states[state], mdp.action_of(pair), paid, mdp.states[ahead]))
        state = ahead
    return log


def estimated(case: Case, rng: np.random.Generator) -> mk.EstimatedMDP:
    """Nothing is told of the states or the rewards that the log may have missed."""
    mdp = case.mdp
    settings = {"discount": mdp.discount, "minimize": mdp.minimize, "start": mdp.states[0]}
    return mk.estimate(log_of(case, rng), never_left="unknown", **settings)


def true_values(mdp: mk.MDP, result: Any) -> dict[Any, float]:
    """Where the log tried nothing, the policy takes the first action."""
    policy = {s: mdp.actions(s)[0] for s in mdp.states}
    policy |= {s: a for s, a in result.policy.items() if a in mdp.actions(s)}
    return dict(zip(mdp.states, mk.evaluate(mdp, policy).values, strict=True))


def trial(case: Case, rng: np.random.Generator) -> list[float]:
    mdp, model = case.mdp, estimated(case, rng)
    plain, safe, first = mk.solve(model), mk.solve_robust(model, confidence=0.95), mdp.states[0]
    earned, guaranteed = true_values(mdp, plain)[first], true_values(mdp, safe)
    holds = all(mdp.sign * (guaranteed[s] - safe.value(s)) >= -1e-9 for s in model.states)
    (low, high), (less, more) = plain.interval(), plain.interval(confidence=0.8)
    best = mk.solve(mdp).value(first)
    covers = [low <= earned <= high, low <= best <= high, less <= earned <= more]
    return [*covers, holds, earned, guaranteed[first], high - low]


def main(logs: int) -> None:
    claims, policies = [], []
    for (name, case), skill in product(cases().items(), (0.0, 0.6)):
        rng, sign, best = np.random.default_rng(0), case.mdp.sign, mk.solve(case.mdp).values[0]
        found = np.array([trial(case._replace(skill=skill), rng) for _ in range(logs)], float)
        worst = sign * np.sort(sign * found[:, 4:6], axis=0)[: logs // 20].mean(axis=0)
        which = [f"{name}, {case.steps:,} steps", "skilled" if skill else "random"]
        shares = [f"{x:.1%}" for x in found[:, :4].mean(axis=0)]
        claims.append([*which, *shares, f"{np.median(found[:, 6]):.3g}"])
        policies.append(
            [*which, *map("{:.4g}".format, [best, *worst, *found[:, 4:6].mean(axis=0)])]
        )
    covering = "95% interval covers the policy's value", "the best value", "80% covers the policy's"
    harness.publish(
        "coverage",
        f"{logs:,} logs for each row, at default settings. A skilled operator takes a best action "
        "in 60% of the steps, and otherwise acts at random.",
        harness.table(
            ["Model", "Operator", *covering, "Robust bound holds", "Median width"], claims
        ),
        "The true values of the policies that were found. The machine's are costs.",
        harness.table(
            ["Model", "Operator", "Best", "Worst 5%: plain", "robust", "Mean: plain", "robust"],
            policies,
        ),
    )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
