"""Films of a history, a run or a finite horizon: as a GIF, or as a page with a slider."""

import io
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from importlib.resources import files
from inspect import signature
from string import Template
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from mdpkit.errors import ModelError
from mdpkit.formats.streams import checked_path
from mdpkit.learning.runs.run import Run
from mdpkit.models.settings import real, whole
from mdpkit.models.steps import step_naming
from mdpkit.planning import History, Plan
from mdpkit.plot import cells, histories, overviews, results, schedules, style, surfaces
from mdpkit.plot.arrangement import as_numbers
from mdpkit.plot.content import content_of
from mdpkit.runtime import progress
from mdpkit.runtime.files import PathLike, atomic_write, check_writable

MOVING = (".gif", ".html")
_DPI = 110
_FRAME = '<img alt="{}" style="width:100%;display:{}" src="data:image/png;base64,{}">'
_PAGE = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<body>
{player}</body>
</html>
"""


def checked_suffix(path: PathLike, known: Sequence[str]) -> str:
    """Return the type of a file to write, or raise if it is unknown or cannot be written."""
    if (suffix := checked_path(path).suffix.lower()) not in known:
        raise ModelError(f"Cannot draw to {path}: its name must end in one of {', '.join(known)}.")
    check_writable(path)
    return suffix


def png_of(figure: Figure) -> bytes:
    """Return a figure as a frame: a PNG file with few colours."""
    figure.set_dpi(_DPI)
    canvas, file = FigureCanvasAgg(figure), io.BytesIO()
    canvas.draw()
    picture = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    picture.save(file, "png", compress_level=3)
    return file.getvalue()


@dataclass(frozen=True, repr=False)
class Animation:
    """Frames to save or to show. In Jupyter it appears with a slider.

    Attributes
    ----------
    title : str
    captions : list of str
    frames : list of bytes
        Each is a PNG file.
    fps : float
        Frames a second.
    """

    title: str
    captions: list[str]
    frames: list[bytes]
    fps: float = 4.0

    def save(self, path: PathLike) -> None:
        """Write a .gif file, or an .html page that needs no other file and no network."""
        suffix = checked_suffix(path, MOVING)
        with atomic_write(path) as file:
            if suffix == ".html":
                page = _PAGE.format(title=escape(self.title), player=self._repr_html_())
                file.write(page.encode())
                return
            pictures = (Image.open(io.BytesIO(frame)) for frame in self.frames)
            first, *rest = (
                picture.quantize(256, Image.Quantize.MAXCOVERAGE) for picture in pictures
            )
            delay = round(1000 / self.fps)
            delays = [delay] * len(rest) + [max(delay, 2000)]
            first.save(file, "gif", save_all=True, append_images=rest, duration=delays, loop=0)

    def _repr_html_(self) -> str:
        frames = [
            _FRAME.format(escape(caption), "none" if k else "block", b64encode(frame).decode())
            for k, (caption, frame) in enumerate(zip(self.captions, self.frames, strict=True))
        ]
        return Template((files("mdpkit.plot") / "slider.html").read_text("utf-8")).substitute(
            frames="\n".join(frames),
            width=Image.open(io.BytesIO(self.frames[0])).width,
            last=len(frames) - 1,
            controls="flex" if len(frames) > 1 else "none",
            delay=round(1000 / self.fps),
        )

    def __repr__(self) -> str:
        return f"Animation of {len(self.frames)} frames: {self.title}"


#: A frame's caption, and the result that it shows.
Scene = tuple[str, Any]


def _evenly(count: int, most: int) -> list[int]:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()


def scenes_of(thing: Any, most: int) -> tuple[str, list[Scene]] | None:
    """Return a title and at most `most` scenes, or None if nothing in `thing` moves."""
    if isinstance(history := getattr(thing, "history", thing), History):
        shown = histories.thinned(len(history), most)
        return history.method, [(f"iteration {k:,}", history[k]) for k in shown]
    if isinstance(thing, Run):
        kept = [thing.snapshots[k] for k in _evenly(len(thing.snapshots), most)]
        scenes = [(f"{thing.unit} {getattr(each, thing.unit):,}", each) for each in kept]
        return type(thing.learner).__name__, scenes
    if isinstance(thing, Plan):
        steps = _evenly(schedules.kept_steps(thing), most)
        name, first = step_naming(thing.mdp)
        return f"Horizon {thing.horizon:,}", [(f"{name} {first + k}", thing.at(k)) for k in steps]
    if isinstance(thing, dict | list | tuple) and thing:
        named = list(thing.items() if isinstance(thing, dict) else enumerate(thing))
        return "", [(str(named[k][0]), named[k][1]) for k in _evenly(len(named), most)]
    return None


def animate(
    thing: Any,
    path: PathLike | None = None,
    *,
    frames: int = 60,
    fps: float = 4.0,
    title: str | None = None,
    **look: Any,
) -> Animation:
    """Film a history, a run's snapshots or a finite horizon's steps, on one scale of values.

    Parameters
    ----------
    thing : result with a history, run, finite-horizon plan, or a mapping of captions to results
    path : str or path, optional
        A .gif file, or an .html page with a slider that works offline.
    frames : int
        The most frames. A longer history keeps its first iterations and thins out the later ones.
    fps : float
        Frames a second.
    title : str, optional
    **look
        Keywords for `values`, such as ``limits``.

    Returns
    -------
    Animation

    Examples
    --------
    >>> import mdpkit as mk
    >>> result = mk.value_iteration(mk.problems.beam_grid(), sweeps=1, history=True)
    >>> mk.plot.animate(result).captions
    ['iteration 0', 'iteration 1']
    """
    if path is not None:
        checked_suffix(path, MOVING)
    known = [name for name in signature(results.values).parameters if name not in ("result", "ax")]
    if unknown := [name for name in look if name not in known]:
        raise ModelError(f"animate has no keyword {unknown[0]!r}. It passes on {', '.join(known)}.")
    fps, found = real("fps", fps, 0.1, 50), scenes_of(thing, whole("frames", frames, 2, 2000))
    if found is None:
        raise ModelError(
            "There is nothing to animate. Pass a run, a finite-horizon plan, or a result with a "
            "history: mk.value_iteration(model, history=True)."
        )
    title, scenes = found[0] if title is None else title, found[1]
    animation = Animation(title, [scene[0] for scene in scenes], _film(title, scenes, look), fps)
    if path is not None:
        animation.save(path)
    return animation


def _scales(scenes: list[Scene], look: dict[str, Any]) -> tuple[dict[str, Any], Any]:
    """Return the look that keeps all frames on one scale, and the range of an axis of actions."""
    if surfaces.is_continuous(scenes[0][1]):
        view = surfaces.Slice.of(scenes[0][1], look.get("ranges"))
        shown = np.concatenate([surfaces.sampled(result, view) for _, result in scenes])
        return {"limits": cells.span(shown)}, None
    contents = [content_of(result) for _, result in scenes]
    kind, choices = results.shape_of(contents[-1], look.get("position")).kind, contents[-1].choices
    amounts = as_numbers(choices.labels) if choices and kind == "line" else None
    shown = np.concatenate(
        [[0.0] * (kind == "list"), *(c.values for c in contents if c.values is not None)]
    )
    limits = cells.span(shown, {"line": 0.05, "list": 0.18}.get(kind, 0))
    scale = {"limits": limits, "decimals": cells.decimals_for(shown)}
    return scale, None if amounts is None else cells.span(amounts, 0.05)


def _film(title: str, scenes: list[Scene], look: dict[str, Any]) -> list[bytes]:
    scale, action_range = _scales(scenes, look)
    look = scale | look

    def panels(scene: Scene) -> tuple[overviews.Rows, str]:
        heading = ", ".join(filter(None, [title, style.short(scene[0], 60)]))
        return overviews.wrapped(overviews.state_panels(scene[1], **look)), heading

    def steady(figure: Figure) -> Figure:
        if action_range is not None:
            figure.axes[-1].set_ylim(action_range)
        return figure

    # The last frame sets the layout for all, so that nothing jumps about.
    pattern = steady(overviews.compose(*panels(scenes[-1])))
    pattern.draw_without_rendering()
    pictures: list[bytes] = []
    for scene in scenes:
        progress.report("Drawing frames", len(pictures), len(scenes))
        pictures.append(png_of(steady(overviews.compose_like(pattern, *panels(scene)))))
    return pictures
