"""Plan and learn in Markov decision processes, fast and with true error bounds."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mdpkit import sources as sources

if TYPE_CHECKING:
    from mdpkit import backgammon as backgammon
    from mdpkit import plot as plot
    from mdpkit import problems as problems
    from mdpkit.errors import *  # noqa: F403
    from mdpkit.experiments import *  # noqa: F403
    from mdpkit.formats import *  # noqa: F403
    from mdpkit.learning import *  # noqa: F403
    from mdpkit.models import *  # noqa: F403
    from mdpkit.planning import *  # noqa: F403
    from mdpkit.pomdp import *  # noqa: F403
    from mdpkit.reporting import *  # noqa: F403
    from mdpkit.runtime import *  # noqa: F403
    from mdpkit.saving import *  # noqa: F403

__version__ = "0.2.0"

# Each name is imported on first use, so that a short job pays only for the parts it needs.
_NAMESPACES = ("problems", "plot", "backgammon")
_PARTS = (
    "errors",
    "runtime",
    "models",
    "planning",
    "saving",
    "formats",
    "learning",
    "experiments",
    "pomdp",
    "reporting",
)


def __dir__() -> list[str]:
    names = (name for part in _PARTS for name in import_module(f"mdpkit.{part}").__all__)
    return sorted([*names, *_NAMESPACES])


def __getattr__(name: str) -> Any:
    if name == "__all__":
        return __dir__()
    if name in _NAMESPACES or name in _PARTS:
        return import_module(f"mdpkit.{name}")
    if not name.startswith("_") and not _is_module(name):
        for part in _PARTS:
            module = import_module(f"mdpkit.{part}")
            if name in module.__all__:
                return globals().setdefault(name, getattr(module, name))
    raise AttributeError(f"module 'mdpkit' has no attribute {name!r}")


def _is_module(name: str) -> bool:
    from importlib.util import find_spec

    return find_spec(f"mdpkit.{name}") is not None
