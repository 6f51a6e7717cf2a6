"""Planning for a model whose query is about a horizon or the long run."""

import inspect
from collections.abc import Callable
from typing import Any

from mdpkit.errors import ModelError


def as_asked(method: Callable[..., Any], *arguments: Any, **settings: Any) -> Any:
    """Call the method for a model's `objective` with the settings that were given, or refuse."""
    given = {name: x for name, x in settings.items() if x is not None}
    if unknown := given.keys() - inspect.signature(method).parameters.keys():
        raise ModelError(
            f"This model's query is answered by {method.__name__}, which takes no {min(unknown)}=."
        )
    return method(*arguments, **given)
