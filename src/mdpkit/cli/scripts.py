"""A model in a Python file, named as ``model.py:savings``. Only the command line runs one."""

import inspect
import re
import runpy
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from functools import wraps
from pathlib import Path
from typing import Any

import mdpkit as mk
from mdpkit.errors import ModelError
from mdpkit.models.kinds import kind_text
from mdpkit.models.unstored import Model

_NAMED = re.compile(r"(.+\.py)(?::(\w*))?", re.IGNORECASE)


def is_script(name: str) -> bool:
    """Whether a MODEL argument names a Python file."""
    return _NAMED.fullmatch(name) is not None


def _is_model(thing: Any) -> bool:
    return isinstance(thing, Model | mk.StepModels | mk.POMDP | mk.Simulator)


def _chosen(path: str, name: str | None, names: Mapping[str, Any]) -> Any:
    models = [x for x, thing in names.items() if _is_model(thing)]
    if name in names or (not name and len(models) == 1):
        return names[name or models[0]]
    raise ModelError(
        (f"{path} defines no {name}. " if name else "")
        + "Name a model in it, or a function that returns one, as in "
        + f"{path}:{[*models, 'NAME'][0]}."
        + f" Its models are {', '.join(models)}." * (len(models) > 1)
    )


@contextmanager
def _running(path: str) -> Iterator[None]:
    """Keep a file's printing out of the answer, and give its errors their line."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except (Exception, SystemExit) as error:
        lines = [x.lineno for x in traceback.extract_tb(error.__traceback__) if x.filename == path]
        if isinstance(error, ModelError) and not lines:
            raise
        cause = error if isinstance(error, ModelError) else f"{type(error).__name__}: {error}"
        raise ModelError(f"{path}{f', line {lines[-1]}' if lines else ''}: {cause}") from error


def maker_in(argument: str) -> Callable[..., Any]:
    """Run a file, and return what gives the model that is named in it, for any settings."""
    path, name = _NAMED.fullmatch(argument).groups()  # type: ignore[union-attr]
    if not Path(path).is_file():
        raise ModelError(f"There is no file {path}.")
    # As under `python model.py`, it can import its neighbours, now and when its functions run.
    sys.path.insert(0, str(Path(path).resolve().parent))
    with _running(path):
        named = _chosen(path, name, runpy.run_path(path, run_name=Path(path).stem))

    def make(**settings: Any) -> Any:
        if settings and not callable(named):
            raise ModelError(
                f"--set needs a function that returns the model, and {argument} is none."
            )
        with _running(path):
            model = named(**settings) if callable(named) else named
        if isinstance(model, list) and model and all(isinstance(x, mk.MDP) for x in model):
            model = mk.StepModels(model)
        if not _is_model(model):
            raise ModelError(f"{argument} gives {kind_text(model)}, not a model.")
        return model

    return wraps(named)(make) if inspect.isfunction(named) else make
