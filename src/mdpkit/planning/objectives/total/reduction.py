"""Total reward: reducing a model without a discount to a stopping problem.

The graph settles the infinite values, and those that are the best or the worst that can be had.
Each set of states in which a policy can rest becomes one node that may stop. In what is left, some
policy stops and every loop loses, as `Problem` requires. docs/objectives.md states the rules.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mdpkit.errors import UndefinedValueError
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Flags, Floats, Ints
from mdpkit.planning import tuning
from mdpkit.planning.bellman.problem import Answer, Problem
from mdpkit.planning.dispatch import optimise
from mdpkit.planning.goal import Goal
from mdpkit.planning.graphs.end_components import end_components, surely_reach
from mdpkit.planning.graphs.quotient import merge
from mdpkit.planning.graphs.reachability import Graph
from mdpkit.planning.graphs.shortest_paths import first_guess, steer, walk
from mdpkit.planning.methods.topological import optimise_topologically
from mdpkit.planning.objectives.loops.signs import find_loops
from mdpkit.planning.objectives.total.certain import certain_ending


class Reduction:
    """A total-reward problem as a stopping problem, and the way back.

    Parameters
    ----------
    original : Problem
    states : sequence
        The labels, for errors.
    goal : Goal
    endless : float, optional
        What never stopping is worth, −inf or +inf, under the model checkers' rule.

    Attributes
    ----------
    problem : Problem
        The stopping problem.
    known : ndarray
        The value of each original state where the graph settles it, and NaN elsewhere.
    """

    def __init__(
        self, original: Problem, states: Sequence[Any], goal: Goal, endless: float | None = None
    ) -> None:
        self.original, self.goal, self._states = original, goal, states
        self.graph = graph = Graph(original.rows)
        self.known = np.where(graph.terminal, original.final_values, np.nan)
        self._choices = original.first_pairs()
        self._free = original.free_pairs()
        self._may_rest, self._least, self._most = endless is None, -np.inf, np.inf
        if endless is None:
            usable = self._apply_rules()
        else:
            usable = self._must_stop() if endless < 0 else self._may_miss()
        usable = usable & graph.pairs_of(np.isnan(self.known))
        leaders = np.where(np.isinf(self.known), -1, np.arange(graph.n))
        self._settle_extremes(usable, leaders)

        unknown = np.isnan(self.known)
        self._resting = end_components(graph, self._endless & graph.pairs_of(unknown))
        graph.choose(self._resting.inner, self._choices)
        np.copyto(leaders, self._resting.leaders, where=unknown)
        stops = np.where(self._resting.inside & self._may_rest, 0, np.nan)
        kept = usable & graph.pairs_of(unknown) & ~self._resting.inner
        ending = original._replace(final_values=np.where(np.isfinite(self.known), self.known, 0))
        self.quotient = merge(ending, graph, leaders, kept, stops)
        self.problem = self.quotient.problem

    @classmethod
    def of(cls, mdp: MDP, goal: Goal | None = None, problem: Problem | None = None) -> "Reduction":
        """Reduce a model, or a `problem` that is the model under a policy."""
        endless = mdp.sign * np.inf if mdp.must_terminate else None
        return cls(problem or Problem.of(mdp), mdp.states, goal or Goal(), endless)

    def _undefined(self, where: Flags, reason: str) -> None:
        if where.any():
            state = repr(self._states[int(where.argmax())])
            raise UndefinedValueError(
                f"The total reward has no value: {reason.format(state)}. "
                "Use a discount below 1, a horizon, or the average reward."
            )

    def _find_resting(self, allowed: Flags) -> None:
        """Find the pairs, and the states, with which a policy can go on for ever for nothing."""
        self._endless = self.graph.endless(allowed & self._free)
        self._can_rest = self.graph.choose(self._endless, self._choices)

    def _apply_rules(self) -> Flags:
        """Find infinite values and refuse undefined ones; return the pairs that risk no −inf."""
        graph, pairs, choices = self.graph, self.graph.all_pairs(), self._choices
        self._find_resting(pairs)
        if self._free.all():
            return pairs  # Every loop rests, so every value is finite.
        loops = find_loops(self.original, graph, pairs, self._endless, choices, self.goal)
        havens = graph.terminal | self._can_rest | loops.gaining
        safe, usable = surely_reach(graph, havens, pairs)
        winning = steer(graph, loops.gaining, usable, choices)
        self._undefined(loops.balanced & ~winning, _BALANCED)
        loops.check_sure(~winning, self._states, self.goal)
        torn = graph.can_reach(loops.gaining, pairs) & ~winning
        if torn.any():
            self._refuse_gamble(torn, winning)
        self.known[~safe], self.known[winning] = -np.inf, np.inf
        return usable

    def _refuse_gamble(self, torn: Flags, winning: Flags) -> None:
        """Name a state that can gain for ever only at a risk, and a state on that gaining loop."""
        graph, rows, taken = self.graph, self.original.rows, ~self.graph.all_pairs()
        taken[self._choices[winning]] = True
        looping, towards = end_components(graph, taken).inside, self._choices.copy()
        graph.can_reach(looping, graph.all_pairs(), towards)
        start = int(np.flatnonzero(torn)[0])
        seen, todo = np.zeros(graph.n, bool), [start]
        while not looping[state := todo.pop()]:
            pair, seen[state] = towards[state], True
            ahead = rows.successors[rows.first_outcome[pair] : rows.first_outcome[pair + 1]]
            todo += ahead[~seen[ahead] & ~graph.terminal[ahead]].tolist()
        label = repr(self._states[start]).replace("{", "{{").replace("}", "}}")
        self._undefined(
            np.arange(graph.n) == state,
            f"state {label} can reach a loop through state {{}} that gains for ever, "
            "but only at the risk of one that does not",
        )

    def _must_stop(self) -> Flags:
        """Never stopping is the worst outcome, so only policies that surely stop count."""
        graph = self.graph
        safe, usable = surely_reach(graph, graph.terminal, graph.all_pairs())
        self._find_resting(usable)
        loops = find_loops(self.original, graph, usable, self._endless, self._choices, self.goal)
        self._undefined(loops.balanced, _BALANCED)
        self._undefined(
            loops.gaining, "state {} can lower its cost without limit before it reaches the target"
        )
        loops.check_sure(safe, self._states, self.goal)
        self.known[~safe] = -np.inf
        return usable

    def _may_miss(self) -> Flags:
        """Never stopping is the best outcome, so no state with a finite value can reach a loop."""
        graph, pairs = self.graph, self.graph.all_pairs()
        avoiding = graph.choose(graph.endless(pairs), self._choices)
        self.known[graph.can_reach(avoiding, pairs, self._choices)] = np.inf
        self._find_resting(~pairs)
        return pairs

    def _settle_extremes(self, usable: Flags, leaders: Ints) -> None:
        """Merge the states that surely get the best ending, and those that only get the worst.

        These are flat regions, in which a policy could linger for longer than any bound can cover.
        """
        graph, known, free = self.graph, self.known, usable & self._free
        if not free.any():
            return
        endings = np.where(self._can_rest & np.isnan(known) & self._may_rest, 0, known)
        possible, rewards = endings[np.isfinite(endings)], self.original.rows.rewards
        best, worst, paid = possible.max(), possible.min(), usable & ~free

        def settle(states: Flags, value: float) -> None:
            known[states], leaders[states] = value, states.argmax()

        if best == worst <= 0 and not paid.any() and self._may_rest:
            graph.choose(usable, self._choices)
            settle(~np.isinf(known), best)
            return
        if not (paid & (rewards > -self.original.doubts)).any():
            if self._can_rest.any():
                sure, keeping = surely_reach(graph, endings == best, free)
            else:
                # Free steps cannot go on for ever, so it is enough to keep clear of other endings.
                keeping = graph.endless(free, endings == best)
                sure = graph.states_with(keeping) | (endings == best)
            walk(graph, endings == best, keeping, self._choices)
            settle(sure, best)
            self._most = best
        if not (paid & (rewards < self.original.doubts)).any():
            hopeful = graph.can_reach(graph.states_with(paid) | (endings > worst), usable)
            doomed, self._least = ~hopeful & np.isnan(known), worst
            if doomed.any():
                lost = ~hopeful & (endings == worst)
                graph.choose(usable & graph.pairs_of(doomed), self._choices)
                if not self._may_rest:
                    graph.can_reach(lost, usable & graph.pairs_of(doomed), self._choices)
                settle(doomed | lost, worst)

    def first_guess(self) -> tuple[Floats, Ints]:
        """Return rough values of the stopping problem, and a policy that stops soon."""
        return first_guess(self.problem, self.quotient.graph)

    def project(self, values: Floats) -> Floats:
        """Return values of the stopping problem, given some of the original."""
        members, projected = self.quotient.members, self.problem.final_values.copy()
        unknown = np.isnan(self.known[members]) & np.isfinite(values[members])
        projected[: len(members)][unknown] = values[members[unknown]]
        return projected

    def lift(self, answer: Answer) -> Answer:
        """Turn an answer to the stopping problem into one to the original."""
        values, errors, choices = self.known.copy(), np.zeros(self.graph.n), self._choices.copy()
        unknown = np.flatnonzero(np.isnan(values))
        nodes = self.quotient.nodes[unknown]
        values[unknown], errors[unknown] = answer.values[nodes], answer.errors[nodes]
        self.quotient.leave(self.graph, self._resting, answer.choices, choices)
        return Answer(values, choices, errors, answer.is_met)

    def solve(self, values: Floats | None = None) -> Answer:
        """Solve the original problem, perhaps from a guess of its values."""
        guess = None if values is None else self.project(values)
        answer = optimise(self.problem, self.goal, guess, graph=self.quotient.graph)
        return self.lift(answer._replace(values=answer.values.clip(self._least, self._most)))


_BALANCED = "the rewards on a loop through state {} cancel for ever, like 1 − 1 + 1 − …"


def _prizes(mdp: MDP) -> Floats | None:
    """Return what entering each terminal state pays, if the model has no other rewards."""
    if not isinstance(mdp, MDP):
        return None
    rows, terminal = mdp.rows, mdp.is_terminal
    paying = rows.rewards != 0
    if not paying.any():
        return None
    # Only a pair that can end may pay. A look at a few settles most models.
    for pair in (start + int(paying[start:].argmax()) for start in (0, len(paying) // 3)):
        ahead = rows.successors[slice(*rows.first_outcome[pair : pair + 2])]
        if paying[pair] and not terminal[ahead].any():
            return None
    rewards = mdp.outcome_rewards
    rewards = np.repeat(rows.rewards, np.diff(rows.first_outcome)) if rewards is None else rewards
    prizes, paid = np.zeros(len(terminal)), np.flatnonzero(rewards)
    prizes[rows.successors[paid]] = rewards[paid]
    prizes[~terminal | (mdp.final_values != 0)] = 0
    # As final values, the prizes of a fair bet would not cancel exactly.
    is_fair = ~paying[np.searchsorted(rows.first_outcome, paid, "right") - 1]
    return (
        prizes if np.array_equal(prizes[rows.successors], rewards) and not is_fair.any() else None
    )


def _solved(mdp: MDP, goal: Goal, problem: Problem, values: Floats | None) -> Answer:
    """Solve a large model as it stands where that is quick; otherwise reduce it first."""
    if problem.rows.n_states > tuning.EXACT_STATES:
        rest = mdp.sign * np.inf if mdp.must_terminate else 0.0
        if answer := certain_ending(problem, rest) or optimise_topologically(problem, goal, rest):
            return answer
    # Checkpoints get the stopping problem's values, in the model's states.
    keep, goal.keep = goal.keep, None
    reduction = Reduction.of(mdp, goal, problem)
    if keep:
        goal.keep = lambda fetch: keep(lambda: fetch()[reduction.quotient.nodes])
    answer, goal.keep = reduction.solve(values), keep
    return answer


def optimise_total(mdp: MDP, problem: Problem, goal: Goal, values: Floats | None = None) -> Answer:
    """Find the best total reward of a model, or of a `problem` that is the model under a policy."""
    with np.errstate(all="ignore"):
        if (prizes := _prizes(mdp)) is None:
            return _solved(mdp, goal, problem, values)
        # As final values, prizes let the graph show where the best one is certain.
        ending = problem.paying(np.zeros(len(problem.rows.rewards)), mdp.final_values + prizes)
        answer = _solved(mdp, goal, ending, values)
        answer.values[mdp.is_terminal] = mdp.final_values[mdp.is_terminal]
        if answer.is_met or goal.exhausted():
            return answer
        # Prizes that cancel can dwarf the values, which matters where `tol` is given.
        plain = _solved(mdp, goal, problem, values)
    return min(plain, answer, key=lambda found: (not found.is_met, found.errors.max()))
