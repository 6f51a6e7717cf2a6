"""Checking that a run can go on in another environment."""

import dataclasses
from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.learning.engine.session import Session, check
from mdpkit.learning.environments.kinds import is_gymnasium, task_of
from mdpkit.learning.environments.task import Task


def _cells(task: Task) -> Any:
    return task.mdp.layout.positions if task.mdp and task.mdp.layout else None


def changed_task(session: Session, env: Any) -> Task:
    """Return an environment as a task in which all that a session has learned keeps its meaning."""
    old = session.task
    new = task_of(env, old.discount if is_gymnasium(env) else None, timed=True).for_rule(
        session.rule
    )
    cells = _cells(old), _cells(new)
    bounds: Any = old.bounds, new.bounds
    same = {
        "states": new.states == old.states and np.array_equal(*bounds),
        "actions": new.pairs.labels == old.pairs.labels
        and np.array_equal(new.pairs.first, old.pairs.first)
        and np.array_equal(new.pairs.actions, old.pairs.actions),
        "cells for its states": any(x is None for x in cells) or np.array_equal(*cells),
        "kind: both from Gymnasium, or neither": is_gymnasium(env) == is_gymnasium(old.source),
        "kind: both with durations or rates, or neither": new.is_timed == old.is_timed,
        "discount": new.discount == old.discount,
        "sense, of rewards or of costs": new.sign == old.sign,
    }
    if differing := [name for name, holds in same.items() if not holds]:
        raise ModelError(
            f"To go on in another environment, a run needs the same {differing[0]}. To carry over "
            "only the values of the states that both have, start a new run with initial=run."
        )
    check(new, session.rule, session.plan)
    return dataclasses.replace(new, reads_masks=old.reads_masks)
