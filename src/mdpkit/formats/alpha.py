"""pomdp-solve's .alpha files: for each vector, a line with its action and a line of values."""

from typing import Any

from mdpkit.errors import ModelError
from mdpkit.formats.streams import writing
from mdpkit.runtime.files import PathLike


def read(path: PathLike, **options: Any) -> Any:
    """Refuse: the format holds neither the model nor the bounds."""
    raise ModelError(f"Cannot read {path}: .alpha files are only written. Keep a plan as .npz.")


def write(plan: Any, path: PathLike) -> None:
    """Write a plan's vectors. In this format the highest vector wins, so costs are negated."""
    if not hasattr(plan, "alpha_vectors"):
        raise ModelError(
            f"Cannot write {path}: such a file holds a plan from solve_pomdp, and this is a "
            f"{type(plan).__name__}."
        )
    with writing(path) as file:
        for action, vector in plan.alpha_vectors():
            file.write(f"{action}\n{' '.join(map(repr, vector.tolist()))}\n\n".encode())
