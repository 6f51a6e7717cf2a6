"""The best actions of a finite-horizon plan, over steps and states."""

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes

from mdpkit.models.labels import Labels
from mdpkit.models.steps import step_naming
from mdpkit.planning import Plan
from mdpkit.plot import planes, style
from mdpkit.plot.arrangement import Places, places_of
from mdpkit.plot.content import Content, content_of

#: The most steps that are drawn; a longer plan is sampled evenly.
_STEPS = 200


def kept_steps(plan: Plan) -> int:
    """Return how many of a plan's steps can be asked about."""
    return len(plan.schedule.rules) - plan.elapsed


def draw(plan: Plan, ax: Axes) -> Axes:
    """Colour each step and state by its best actions."""
    steps = range(0, kept_steps(plan), -(-kept_steps(plan) // _STEPS))
    contents = [content_of(plan.at(step)) for step in steps]
    first, count = contents[0], len(plan.values)
    # A model that changes with the step may change its actions too.
    every = [content.choices for content in contents if content.choices is not None]
    labels = Labels(dict.fromkeys(label for each in every for label in each.labels), "action")
    labels = labels.with_fields(every[0].labels.fields)
    codes = [np.array([labels.index(label) for label in each.labels], int) for each in every]
    choices = replace(
        every[0],
        labels=labels,
        states=np.concatenate([each.states + k * count for k, each in enumerate(every)]),
        actions=np.concatenate([c[each.actions] for c, each in zip(codes, every, strict=True)]),
    )
    line = places_of(first)
    placed, heights = line[:2] if line else (np.arange(count), -np.arange(count))
    cells = np.add.outer(np.arange(len(steps)) * count, placed).ravel()
    name, origin = step_naming(plan.mdp)
    across = origin + np.repeat(steps, len(placed))
    points = np.column_stack([across, np.tile(heights.ravel(), len(steps))])
    states = Labels(range(len(steps) * count))
    content = Content(states, None, np.zeros(len(states), bool), choices=choices)
    planes.draw_actions(ax, content, Places(cells, points))
    if line is None:
        style.name_ticks(ax.yaxis, range(count), first.states[::-1])
    style.describe(ax, x=name, y=line.names[0] if line else "state")
    return ax
