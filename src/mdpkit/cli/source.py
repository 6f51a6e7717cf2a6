"""Loading the model that the user named, with the options that were given."""

import glob
import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import mdpkit as mk
from mdpkit.cli.scripts import is_script, maker_in
from mdpkit.cli.typed import assignments, final_values, literal, named_columns, typed_label
from mdpkit.errors import ModelError, import_extra
from mdpkit.models.building.arguments import checked_discount
from mdpkit.models.mdp import MDP
from mdpkit.models.unstored import Model


def _meant(name: str) -> list[str]:
    """Return the files, environments and problems that an unknown name may stand for."""
    files = sorted(glob.glob(f"{glob.escape(name)}.*"))
    environments = [f"gym:{name}"] if re.fullmatch(r".+-v\d+", name) else []
    return [*files, *environments, *get_close_matches(name, mk.problems.catalogue(), 1)]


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
