"""Random models whose values span very many orders of magnitude, and a reference for them."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

import mdpkit as mk


def _model(n, n_actions, targets, chances, rewards, **options):
    states, actions = np.divmod(np.arange(n * n_actions)[:, None], n_actions)
    columns = states, actions, targets, chances, rewards[:, None]
    return mk.MDP.from_outcomes(range(n), range(n_actions), columns, **options)


def far_goal(rng, n):
    """A slippery grid that pays only at one corner."""
    side = int(n**0.5)
    cells = np.array(np.divmod(np.arange(side * side), side))[:, :, None]
    row, column = np.clip(cells + np.array([[-1, 0, 1, 0], [0, 1, 0, -1]])[:, None], 0, side - 1)
    targets, slip = np.repeat(row * side + column, 4, axis=0), rng.uniform(0.05, 0.3)
    chances = np.tile((1 - slip) * np.eye(4) + slip / 4, (side * side, 1))
    options = {"discount": 10 ** -(rng.uniform(20, 40) / side), "terminal": {0: 1}}
    return _model(side * side, 4, targets, chances, np.zeros(len(targets)), **options)


def _hops(rng, n, back):
    """Three actions, each with four short hops that drift forwards less than `back`."""
    states = np.repeat(np.arange(n), 3)[:, None]
    targets = np.clip(states + rng.integers(-back, 4, (3 * n, 4)), 0, n - 1)
    targets[:, 0] = np.maximum(states[:, 0] - 1, 0)
    return states[:, 0] / n, targets, rng.dirichlet(np.full(4, 3), 3 * n)


def steep_rewards(rng, n):
    """Rewards of both signs, whose size grows along a line."""
    places, targets, chances = _hops(rng, n, 3)
    rewards = rng.normal(size=3 * n) * 10 ** (rng.uniform(40, 90) * (places - 0.5))
    return _model(n, 3, targets, chances, rewards, discount=rng.choice([0.8, 0.95]))


def steep_costs(rng, n):
    """Costs until the end of a line is reached, which are huge far from it."""
    places, targets, chances = _hops(rng, n, 9)
    costs = rng.random(3 * n) * 10 ** (rng.uniform(35, 60) * places) * (rng.random(3 * n) < 0.8)
    return _model(n, 3, targets, chances, costs, discount=1, terminal=[0], minimize=True)


def rare_success(rng, n):
    """The chance of crossing a line, where every step risks failure."""
    _, targets, chances = _hops(rng, n, 1)
    risks = rng.uniform(0.5, 1.5, (3 * n, 1)) * rng.uniform(250, 500) / n
    targets, chances = np.c_[targets, 0 * targets[:, 0]], np.c_[chances * (1 - risks), risks]
    return _model(n, 3, targets, chances, np.zeros(3 * n), discount=1, terminal={0: 0, n - 1: 1})


FAMILIES = far_goal, steep_rewards, steep_costs, rare_success


def reference(mdp, choices):
    """Return what a policy earns, its scales, and the optimum, by SciPy's elimination.

    Without row swaps each entry of the solution is accurate at its own scale.
    """
    rows, n, acting = mdp.rows, len(mdp.states), choices >= 0
    moves = sparse.csr_array((rows.probabilities, rows.successors, rows.first_outcome))
    moves.resize(len(rows.rewards), n)

    def earned(policy):
        system = sparse.eye_array(n) - mdp.discount * moves[policy] * acting[:, None]
        factors = splu(system.tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
        paid = np.where(acting, rows.rewards[policy], mdp.final_values)
        return factors.solve(paid), factors.solve(np.abs(paid))

    own, scales = best, _ = earned(policy := choices.copy())
    while True:
        gains = rows.rewards + mdp.discount * (moves @ best) - best[rows.pair_states()]
        better = np.flatnonzero(gains > 1e-13 * scales[rows.pair_states()] + 1e-300)
        if not len(better):
            return mdp.sign * own, scales, mdp.sign * best
        better = better[np.argsort(gains[better])]
        policy[rows.pair_states()[better]] = better
        best = earned(policy)[0]
