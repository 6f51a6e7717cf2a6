"""Classic problems, ready to solve.

Each is a function in a file of its own. Importing it here makes it known to the command line.
"""

from collections.abc import Callable
from inspect import isfunction, signature
from typing import Any

from mdpkit.errors import ModelError
from mdpkit.problems.access_control import access_control as access_control
from mdpkit.problems.baird import baird as baird
from mdpkit.problems.bandit import bandit as bandit
from mdpkit.problems.beam_grid import beam_grid as beam_grid
from mdpkit.problems.blackjack import blackjack as blackjack
from mdpkit.problems.car_rental import car_rental as car_rental
from mdpkit.problems.changing_mazes import blocking_maze as blocking_maze
from mdpkit.problems.changing_mazes import shortcut_maze as shortcut_maze
from mdpkit.problems.cliff import cliff as cliff
from mdpkit.problems.corner_grid import corner_grid as corner_grid
from mdpkit.problems.dyna_maze import dyna_maze as dyna_maze
from mdpkit.problems.forest import forest as forest
from mdpkit.problems.gambler import gambler as gambler
from mdpkit.problems.icu_sepsis import icu_sepsis as icu_sepsis
from mdpkit.problems.inventory import inventory as inventory
from mdpkit.problems.long_walk import long_walk as long_walk
from mdpkit.problems.maximization_bias import maximization_bias as maximization_bias
from mdpkit.problems.mountain_car import mountain_car as mountain_car
from mdpkit.problems.mystery_grid import mystery_grid as mystery_grid
from mdpkit.problems.perishable_inventory import perishable_inventory as perishable_inventory
from mdpkit.problems.racetrack import racetrack as racetrack
from mdpkit.problems.random_walk import random_walk as random_walk
from mdpkit.problems.river_swim import river_swim as river_swim
from mdpkit.problems.rock_sample import rock_sample as rock_sample
from mdpkit.problems.short_corridor import short_corridor as short_corridor
from mdpkit.problems.sutton_barto_grid import sutton_barto_grid as sutton_barto_grid
from mdpkit.problems.t_maze import t_maze as t_maze
from mdpkit.problems.tiger import tiger as tiger
from mdpkit.problems.windy_grid import windy_grid as windy_grid


def catalogue() -> dict[str, Callable[..., Any]]:
    """Return the function of each built-in problem, by its name on the command line.

    Examples
    --------
    >>> catalogue()["beam-grid"] is beam_grid
    True
    """
    return {
        name.replace("_", "-"): function
        for name, function in sorted(globals().items())
        if isfunction(function) and function.__module__.startswith(f"{__name__}.")
    }


def build(name: str, /, **settings: Any) -> Any:
    """Return a built-in problem, given its name on the command line and any settings.

    Examples
    --------
    >>> build("beam-grid", slip=0.3, discount=0.5).discount
    0.5
    """
    problems = catalogue()
    function = problems.get(name.lower().replace("_", "-"))
    if function is None:
        raise ModelError(f"There is no problem {name!r}. The problems are {', '.join(problems)}.")
    known = signature(function).parameters
    for setting in settings.keys() - known.keys():
        raise ModelError(
            f"{name} has no setting {setting!r}. Its settings are {', '.join(known) or 'none'}."
        )
    return function(**settings)


__all__ = [function.__name__ for function in catalogue().values()]
