"""`learn`."""

from typing import Any

from mdpkit.learning.engine.session import Plan, Session, check
from mdpkit.learning.environments.kinds import task_of
from mdpkit.learning.rules.agents import rule_of
from mdpkit.learning.rules.q_learning import QLearning
from mdpkit.learning.runs.run import Run, finish
from mdpkit.models.settings import whole


def learn(
    env: Any,
    learner: Any = None,
    *,
    steps: int | None = None,
    episodes: int | None = None,
    seed: int = 0,
    discount: float | None = None,
    max_steps: int | None = None,
    record_every: int | None = None,
    trajectory_length: int = 32,
    record_values: bool = True,
    pause_at: int | None = None,
) -> Run:
    """Learn from experience, without reading the environment's probabilities or rewards.

    Parameters
    ----------
    env : MDP, Simulator, POMDP or gymnasium.Env
    learner : optional
        `QLearning` at its defaults, unless given. It may also be a class of your own in plain
        Python, which is made as ``Agent(task, rng)`` with a `TaskInfo`, and has ``act(state)``,
        ``observe(transition)`` and perhaps ``greedy(state)``.
    steps, episodes : int
        The length of the run: give one. Schedules, `record_every` and `pause_at` count the same.
    seed : int
        The same seed gives the same bits.
    discount : float, optional
        Needed for Gymnasium. Otherwise it overrides the environment's own.
    max_steps : int, optional
        Cut each episode short after this many steps. That does not stop bootstrapping.
    record_every : int, optional
        The time between snapshots. By default there are 100, or as many as fit in 256 MB.
    trajectory_length : int
        How many of the latest steps a snapshot keeps.
    record_values : bool
        If false, snapshots keep no values or policy, except for the last.
    pause_at : int, optional
        Stop early, for `Run.resume` to finish. Schedules still span the whole length.

    Raises
    ------
    ModelError
        For a bad setting, reward or state. During the run, the message names the step.
    DivergenceError
        If the values grow without bound.
    KeyboardInterrupt
        After Ctrl-C, with the run so far as ``.partial``.

    Examples
    --------
    >>> import mdpkit as mk
    >>> run = mk.learn(mk.problems.cliff(), mk.QLearning(step_size=1.0), episodes=500)
    >>> float(run.values @ run.mdp.start)
    -13.0
    """
    task = task_of(env, discount, timed=True)
    rule = QLearning() if learner is None else rule_of(learner)
    plan = Plan.of(
        steps,
        episodes,
        seed=seed,
        record_every=record_every,
        max_steps=max_steps,
        trajectory_length=trajectory_length,
        record_values=record_values,
    )
    stop = plan.length if pause_at is None else whole("pause_at", pause_at, 1, plan.length)
    check(task, rule, plan)
    return finish(Session(task, rule, plan), stop)
