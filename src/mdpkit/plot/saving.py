"""Writing the overview of a result to a file."""

from typing import Any

from mdpkit.plot import animation, overviews
from mdpkit.runtime.files import PathLike, atomic_write

_STILL = (".png", ".pdf", ".svg", ".jpg", ".jpeg", ".webp")


def check_path(path: PathLike) -> str:
    """Return a picture's file type; raise if it is unknown or the file cannot be written."""
    return animation.checked_suffix(path, _STILL + animation.MOVING)


def save(thing: Any, path: PathLike, *, title: str | None = None, dpi: float = 150) -> None:
    """Save the `overview` of a model or a result. This needs no display and does not use pyplot.

    Parameters
    ----------
    thing : model, solution, evaluation, history, run or study
    path : str or path
        Ends in .png, .pdf, .svg, .jpg or .webp; or in .gif or .html, which `animate` a run,
        a history or a finite horizon and otherwise hold the one picture.
    title : str, optional
    dpi : float
        Dots per inch, for a still picture.

    Examples
    --------
    >>> import mdpkit as mk
    >>> mk.plot.save(mk.solve(mk.problems.beam_grid()), "beam.png")  # doctest: +SKIP
    """
    suffix = check_path(path)
    if suffix in _STILL:
        figure = overviews.figure_of(thing, title)
        with atomic_write(path) as file:
            figure.savefig(file, format=suffix[1:], dpi=dpi)
    elif animation.scenes_of(thing, 2) is not None:
        animation.animate(thing, path, title=title)
    else:
        title = title or overviews.headline(thing) or "Policy"
        picture = animation.png_of(overviews.figure_of(thing, title))
        animation.Animation(title, [title], [picture]).save(path)
