"""The MODEL argument and its options, which every command shares."""

import ast
import glob
import inspect
import re
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from difflib import get_close_matches
from functools import wraps
from pathlib import Path
from typing import Any

import click

import mdpkit as mk
from mdpkit.cli.messages import note
from mdpkit.cli.scripts import is_script, maker_in
from mdpkit.errors import ModelError, import_extra
from mdpkit.models.building.assembly import checked_discount
from mdpkit.models.labels import Labels
from mdpkit.models.mdp import MDP
from mdpkit.models.unstored import Model

#: Up to this, a discount may well be meant as a rate.
_LIKE_A_RATE = 0.12


def _factor(rate: float) -> str:
    return f"For a rate of {100 * rate:g}% a step, pass --discount {1 / (1 + rate):.6g}."


def _discount(text: str) -> float:
    """Read --discount, which those who think in rates mistake for one."""
    if percent := re.fullmatch(r"(\d+\.?\d*) ?%", text):
        raise ValueError(f"it is a factor from 0 to 1. {_factor(float(percent[1]) / 100)}")
    if 0 < (discount := float(text)) <= _LIKE_A_RATE:
        note(f"The next step counts only {100 * discount:g}% as much. {_factor(discount)}")
    return discount


_OPTIONS: dict[str, Any] = {
    "discount": {
        "type": _discount,
        "metavar": "FACTOR",
        "help": "From 0 to 1; 1 means the total reward.",
    },
    "minimize": {"is_flag": True, "help": "The rewards are costs."},
    "normalize": {"is_flag": True, "help": "Rescale probabilities that are counts or weights."},
    "start": {"metavar": "STATE", "help": "The state where the process starts."},
    "terminal": {
        "multiple": True,
        "metavar": "STATE[=VALUE]",
        "help": "A terminal state, with its final value if that is not 0. Repeat for each.",
    },
    "set": {
        "multiple": True,
        "metavar": "NAME=VALUE",
        "help": "A setting of a built-in problem, an environment, a map or a function, such as "
        "p=0.25; or a constant of a PRISM or JANI model.",
    },
    "column": {
        "multiple": True,
        "metavar": "ROLE=HEADING",
        "help": "Tables: the column of the state, action, next_state, probability, reward, cost, "
        "terminal flag, rate, duration, reward_rate, cost_rate or step; or its number, if there "
        "are no headings. Repeat state and next_state for states in several columns.",
    },
    "rewards": {
        "metavar": "NAME",
        "help": "The table, sheet or Matlab variable that has the rewards.",
    },
    "transitions": {"metavar": "NAME", "help": "Matlab files: the variable to read as P."},
    "transpose": {"is_flag": True, "help": "Matrices: each column is a state, and sums to 1."},
    "ignore": {
        "multiple": True,
        "metavar": "HEADING",
        "help": "Tables: a column to pass over, whatever it seems to mean. Repeat for each.",
    },
    "measure": {
        "multiple": True,
        "metavar": "HEADING",
        "help": "Tables: a column that counts something beside the reward. Repeat for each.",
    },
    "measure_rate": {
        "multiple": True,
        "metavar": "HEADING",
        "help": "Tables: the same for an amount per unit of time.",
    },
    "encoding": {"metavar": "NAME", "help": "Text tables: the code page, such as cp1250."},
    "sheet": {
        "multiple": True,
        "metavar": "NAME",
        "help": "Workbooks: the sheet to read. Repeat it for a sheet for each action.",
    },
    "decimal": {"type": click.Choice([".", ","]), "help": "Tables: the decimal mark."},
    "query": {
        "metavar": "TEXT",
        "help": """Model checkers' files: the question, as in 'Pmax=? [F "done"]', or """
        "the name of a JANI property.",
    },
    "constants": {
        "multiple": True,
        "metavar": "NAME=VALUE,...",
        "help": "PRISM and JANI: the same as --set, for several constants at once.",
    },
    "target": {"metavar": "LABEL", "help": "Model checkers' files: the states to reach."},
    "avoid": {"metavar": "LABEL", "help": "With --target: the states not to enter first."},
    "reward": {"metavar": "NAME", "help": "Model checkers' files: the reward model to use."},
}

_SCRIPTS = (
    "MODEL may also be FILE.py:NAME. That runs the Python file, so name only one that you trust. "
    "NAME is a model in it, or a function that returns one."
)


def assignments(texts: tuple[str, ...], option: str) -> dict[str, str]:
    """Return the NAME=VALUE arguments of an option as a dictionary."""
    for text in texts:
        if "=" not in text:
            raise ModelError(f"{option} takes NAME=VALUE, not {text!r}.")
    pairs = (text.split("=", 1) for text in texts)
    return {name.strip().replace("-", "_"): value.strip() for name, value in pairs}


def named_columns(texts: tuple[str, ...]) -> dict[str, Any]:
    """Return the --column arguments, with a list for a role that is repeated."""
    found: dict[str, list[str]] = {}
    for text in texts:
        for role, heading in assignments((text,), "--column").items():
            found.setdefault(role, []).append(heading)
    return {role: x if len(x) > 1 else x[0] for role, x in found.items()}


def literal(text: str) -> Any:
    """Return a number, truth value, None or tuple if the text spells one, and else the text."""
    if fraction := re.fullmatch(r"(-?\d{1,18})/([1-9]\d{0,17})", text):
        return int(fraction[1]) / int(fraction[2])
    try:
        return ast.literal_eval(
            text.title() if text.lower() in ("true", "false", "none") else text.strip()
        )
    except (ValueError, TypeError, SyntaxError, RecursionError):
        return text


def typed_label(labels: Labels, text: str) -> Hashable:
    """Return the state or action that the user typed: 7 for "7", (0, 1) for "0,1"."""
    return labels[labels.index(text if text in labels else literal(text))]


def _meant(name: str) -> list[str]:
    """Return the files, environments and problems that an unknown name may stand for."""
    files = sorted(glob.glob(f"{glob.escape(name)}.*"))
    environments = [f"gym:{name}"] if re.fullmatch(r".+-v\d+", name) else []
    return [*files, *environments, *get_close_matches(name, mk.problems.catalogue(), 1)]


def final_values(texts: tuple[str, ...]) -> dict[Any, float]:
    """Return the --terminal arguments as states and their values."""
    values = {}
    for text in filter(None, texts):
        state, equals, value = text.rpartition("=")
        if equals and isinstance(number := literal(value), int | float):
            values[state.strip()] = float(number)
        else:
            values[text.strip()] = 0.0
    return values


@dataclass(frozen=True)
class Source:
    """A model as the user named it: a file, a built-in problem, ``gym:ID`` or ``file.py:NAME``.

    `options` holds only those that were given.
    """

    name: str
    options: dict[str, Any]
    #: What makes the model of a Python file that has been run already.
    maker: Callable[..., Any] | None = None

    @property
    def is_gymnasium(self) -> bool:
        """Whether the name is that of a Gymnasium environment."""
        return self.name.startswith("gym:")

    @property
    def is_file(self) -> bool:
        """Whether the name is a file's, rather than a problem's or an environment's."""
        if self.is_gymnasium or is_script(self.name):
            return False
        if Path(self.name).suffix:
            return True
        is_folder = Path(self.name).is_dir() and self.name not in mk.problems.catalogue()
        return is_folder and mk.formats.registry.is_parquet_folder(self.name)

    @property
    def kind(self) -> str | None:
        """The format of the file, such as "table", if the model is one."""
        return mk.formats.registry.kind_of(self.name) if self.is_file else None

    @property
    def lacks_discount(self) -> bool:
        """Whether neither the user nor the model gives a discount."""
        if "discount" in self.options or not self.is_file:
            return "discount" not in self.options and self.is_gymnasium
        if self.kind == "matlab":
            return mk.formats.registry.format_of(self.name).discount_in(self.name) is None
        return self.kind in ("table", "maps")

    def load(self, needs_discount: bool = True, comm: Any = None) -> Any:
        """Return the model: an MDP, a POMDP or a Simulator.

        Without `needs_discount`, for work that a discount has no part in, a missing one is 1.
        For `comm`, see `mdpkit.load`.
        """
        options = dict(self.options)
        if not needs_discount and self.lacks_discount:
            options["discount"] = 1.0
        elif self.kind == "table" and "discount" not in options:
            self._check_pays()
        start = options.pop("start", None)
        if self.is_file:
            model = self._read({**options, "mmap": "auto", "comm": comm}, start)
        elif self.is_gymnasium:
            self._refuse(options.keys() - {"set", "discount", "minimize", "normalize"})
            options.pop("set", None)
            model = mk.from_gymnasium(self.environment(), **options)
        elif is_script(self.name):
            self._refuse(options.keys() - {"set", "discount"})
            model = (self.maker or maker_in(self.name))(**self._settings())
            model = model.replace(discount=options["discount"]) if "discount" in options else model
        else:
            model = self._build(options)
            # Every command works on a stored model.
            model = (model.if_small or model) if isinstance(model, mk.ComputedMDP) else model
        if start is not None:
            self._refuse(
                set() if isinstance(model, mk.StepModels | Model | mk.POMDP) else {"start"}
            )
            model = model.replace(start=typed_label(model.states, start))
        return model

    def _check_pays(self) -> None:
        """Raise for a table that lacks a discount, if it has no rewards to discount either."""
        model = self.load(needs_discount=False)
        if isinstance(model, MDP) and not (model.rows.rewards.any() or model.final_values.any()):
            raise ModelError(
                f"{self.name} has no rewards, so every value is 0. Give them with --rewards FILE "
                f"and --discount, or ask: mdpkit evaluate {self.name} --steps --endings --long-run"
            )
        checked_discount(None)

    def mdp(self, needs_discount: bool = True) -> MDP:
        """Return the model, which must be an MDP."""
        return self.as_mdp(self.load(needs_discount))

    def as_mdp(self, model: Any) -> Any:
        """Return a loaded model if it is an MDP, stored or not, and else raise."""
        if isinstance(model, mk.StepModels):
            raise ModelError(
                f"{self.name} has a model for each step, which this cannot use. solve, evaluate "
                "and frontier plan over its steps. Or pass over the column with --ignore."
            )
        if not isinstance(model, Model):
            plans = "`mdpkit solve` without other objectives, or " * isinstance(model, mk.POMDP)
            raise ModelError(
                f"This command needs an MDP with known transitions, and {self.name} is a "
                f"{type(model).__name__}. Use {plans}`mdpkit learn`."
            )
        return model

    def environment(self) -> Any:
        """Return the Gymnasium environment itself, made with the ``--set`` arguments."""
        gymnasium = import_extra("gymnasium", "gymnasium")
        try:
            return gymnasium.make(self.name.removeprefix("gym:"), **self._settings())
        except (gymnasium.error.Error, ImportError, TypeError, ValueError, KeyError) as error:
            raise ModelError(f"Cannot make {self.name}: {error}") from None

    def _settings(self) -> dict[str, Any]:
        given = assignments(self.options.get("set", ()), "--set")
        return {name: literal(text) for name, text in given.items()}

    def _refuse(self, names: set[str]) -> None:
        if names:
            raise ModelError(f"--{min(names).replace('_', '-')} does not apply to {self.name}.")

    def _read(self, options: dict[str, Any], start: str | None) -> Any:
        is_table = (kind := self.kind) == "table"
        if kind in ("maps", "racetrack") and options.pop("set", None):
            options = self._settings() | options
        if given := options.keys() & {"set", "constants"}:
            self._refuse(set() if kind == "languages" else given)
            lists = ",".join(text for name in given for text in options.pop(name))
            texts = re.sub(r"\s*=\s*", "=", lists).replace(",", " ").split()
            options["constants"] = assignments(tuple(texts), f"--{min(given)}")
        if start is not None and kind in ("table", "languages"):
            options["start"] = start if is_table else None
        for name in options.keys() & {"measure", "measure_rate"}:
            self._refuse(set() if is_table else {name})
            options[f"{name}s"] = options.pop(name)
        if "column" in options:
            options["columns"] = named_columns(options.pop("column"))
        if len(options.get("sheet", ())) == 1:
            (options["sheet"],) = options["sheet"]
        if "terminal" in options:
            terminal = final_values(options.pop("terminal"))
            if kind not in ("table", "maps"):
                # Labels need not be text here, so the model is read once to learn them.
                whole: Any = {"start": None} if kind == "languages" else {}
                states = self.as_mdp(mk.load(self.name, **options | whole)).states
                terminal = {typed_label(states, text): x for text, x in terminal.items()}
            elif kind == "maps":
                terminal = {literal(text): x for text, x in terminal.items()}
            options["terminal"] = terminal if any(terminal.values()) else list(terminal)
        return mk.load(self.name, **options)

    def _build(self, options: dict[str, Any]) -> Any:
        name, settings = self.name, self._settings()
        build = mk.problems.catalogue().get(name.lower().replace("_", "-"))
        if build is None:
            close = _meant(name)
            raise ModelError(
                f"{name!r} is neither a built-in problem nor a file name with a type, such as "
                f"model.csv. {f'Did you mean {close[0]}? ' if close else ''}"
                "`mdpkit problems` lists the problems."
            )
        options.pop("set", None)
        accepted = inspect.signature(build).parameters.keys() & options.keys()
        settings |= {key: options.pop(key) for key in accepted}
        self._refuse(options.keys() - {"discount"})
        try:
            model = mk.problems.build(name, **settings)
        except TypeError as error:
            raise ModelError(
                f"Cannot build {name} with the settings {settings}: {error}."
            ) from None
        self._refuse(set() if hasattr(model, "replace") else set(options))
        return model.replace(**options) if options else model


def as_asked(model: Any, average: bool, horizon: int | None) -> tuple[bool, int | None]:
    """Return --average and --horizon, as the model's query settles them."""
    if not (objective := getattr(model, "objective", None)):
        return average, horizon
    if average or horizon:
        raise ModelError("The query settles the objective, so leave out --average and --horizon.")
    return objective == "average", model.time_limit if objective == "horizon" else None


def shared_options(*names: str) -> Callable[[Any], Any]:
    """Return a decorator that gives a command some of a model's options."""

    def decorate(function: Any) -> Any:
        for name in reversed(names):
            click.option(f"--{name.replace('_', '-')}", **_OPTIONS[name])(function)
        return function

    return decorate


def model_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Give a command the MODEL argument and its options, as a `Source` in its first parameter."""

    @wraps(function)
    def command(model: str, **arguments: Any) -> Any:
        given = {name: arguments.pop(name) for name in _OPTIONS}
        options = {k: x for k, x in given.items() if x is not None and x is not False and x != ()}
        return function(Source(model, options), **arguments)

    decorated: Any = command
    own = vars(decorated).pop("__click_params__", [])
    shared_options(*_OPTIONS)(decorated)
    # Click lists parameters last first: MODEL, the command's own, then the shared ones.
    decorated.__click_params__ += own
    decorated.__doc__ = f"{inspect.cleandoc(function.__doc__ or '')}\n\n{_SCRIPTS}"
    return click.argument("model")(decorated)
