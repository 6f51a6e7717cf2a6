"""The mountain car."""

from mdpkit.models.simulator import Simulator


def mountain_car(discount: float = 1.0) -> Simulator:
    """A weak car must rock back and forth to climb out of a valley; each step costs 1.

    A state is (position, velocity), and the actions are the throttles −1, 0 and 1 (Moore 1990;
    Sutton and Barto 2018, example 10.1). The dynamics are compiled, and there is no time limit.

    Examples
    --------
    >>> mountain_car().bounds.tolist()
    [[-1.2, 0.6], [-0.07, 0.07]]
    """
    from mdpkit.problems.mountain_car_dynamics import LEFT, RIGHT, TOP_SPEED, reset, step

    bounds = [(LEFT, RIGHT), (-TOP_SPEED, TOP_SPEED)]
    names = "position", "velocity"
    return Simulator(reset, step, (-1, 0, 1), discount=discount, bounds=bounds, names=names)
