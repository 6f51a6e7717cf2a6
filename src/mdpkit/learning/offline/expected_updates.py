"""A prediction rule's expected update: what it does once the noise is averaged away."""

from typing import Any

import numpy as np

from mdpkit.compiling.structs import Struct, entry
from mdpkit.errors import ModelError
from mdpkit.learning.engine.session import Plan, Session
from mdpkit.learning.environments.endings import check_no_dead_end
from mdpkit.learning.environments.kinds import task_of
from mdpkit.learning.rules.given_policy import policy_on
from mdpkit.learning.rules.learner import Step
from mdpkit.learning.rules.prediction import TD
from mdpkit.learning.rules.tdc import TDC
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Floats
from mdpkit.models.settings import whole
from mdpkit.runtime.progress import report


@entry
def _sweep(work: Any) -> None:
    """Apply the rule to each transition from the same weights, and add up the weighted changes."""
    agent, before, change = work.agent, work.before, work.change
    for k in range(len(work.chances)):
        state, successor, ended = work.states[k], work.successors[k], work.ends[k]
        discount, size = 0.0 if ended else work.discount, agent.step_size.at(agent.clock.time + 1)
        sarsa = state, 0, work.rewards[k], discount, state if ended else successor, 0
        extras = size * agent.q.step_scale(), agent.clock.time + 1, 0, ended, True, 1.0
        agent.update(agent.q, Step(*sarsa, *extras))
        for row, values in enumerate(work.functions):
            for index in range(before.shape[1]):
                change[row, index] += work.chances[k] * (values.weights[index] - before[row, index])
                values.weights[index] = before[row, index]


def expected_updates(mdp: MDP, learner: TD | TDC, sweeps: int) -> Floats:
    """Return the weights before and after each sweep of a rule's expected update.

    A sweep averages the learner's own update over all states alike, and over its policy's actions
    and their outcomes (Sutton and Barto 2018, equation 11.9). It is meant for small examples.

    Examples
    --------
    Baird's counterexample diverges:

    >>> import mdpkit as mk
    >>> baird = mk.problems.baird()
    >>> features = mk.Features(baird.features, normalize=False)
    >>> td = mk.TD(baird.target, features=features, initial=baird.weights, step_size=0.01)
    >>> mk.expected_updates(baird, td, 1000)[-1, -3:].round(4)
    array([114.4337,   6.85  , 335.0012])
    """
    if not isinstance(mdp, MDP) or not isinstance(learner, TD | TDC):
        raise ModelError("expected_updates takes an MDP, and TD or TDC.")
    if getattr(learner, "trace_decay", 0) != 0 or learner.potential is not None:
        raise ModelError("expected_updates takes a learner without a trace or a potential.")
    check_no_dead_end(mdp, anywhere=True)
    sweeps = whole("sweeps", sweeps, 1, 10**7)
    session, rows = Session(task_of(mdp), learner, Plan("step", sweeps)), mdp.rows
    pairs, successors = rows.outcome_pairs(), rows.successors.astype(np.int64)
    chances = policy_on(mdp, learner.policy).weights[pairs] * rows.probabilities
    functions = (session.q, session.agent.helper) if isinstance(learner, TDC) else (session.q,)
    before = np.array([values.weights for values in functions])
    work = Struct(
        agent=session.agent,
        functions=functions,
        before=before,
        change=np.zeros_like(before),
        states=rows.pair_states()[pairs],
        successors=successors,
        ends=mdp.is_terminal[successors],
        rewards=rows.rewards[pairs] + mdp.discount * mdp.final_values[successors],
        chances=chances / np.count_nonzero(~mdp.is_terminal),
        discount=mdp.discount,
    )
    history = [before[0].copy()]
    for sweep in range(sweeps):
        session.clock.time, work.change[:] = sweep, 0
        _sweep(work)
        before += work.change
        if not (largest := np.abs(before).max()) < 1e100:
            session.clock.steps, session.loop.largest_reward = sweep + 1, np.abs(work.rewards).max()
            raise session.loop.diverged(largest)
        for values, weights in zip(functions, before, strict=True):
            values.weights[:] = weights
        history.append(before[0].copy())
        report("sweeping", sweep + 1, sweeps)
    return mdp.sign * np.array(history) + 0.0
