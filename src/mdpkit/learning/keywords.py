"""Naming the right keyword when a learner, or a part of one, is given another."""

from collections.abc import Collection
from functools import cache
from inspect import Signature, signature
from typing import Any, Self

from mdpkit.errors import ModelError

#: Our words for those of books and other libraries.
_OURS = {
    **dict.fromkeys(["alpha", "lr", "learning_rate"], "step_size"),
    **dict.fromkeys(["lam", "lambd", "lambda", "lambda_"], "trace_decay"),
    "eps": "epsilon",
    "tau": "temperature",
    "gamma": "discount",
}
_EXPLORING = {"epsilon": "EpsilonGreedy", "temperature": "Softmax", "bonus": "CountBonus"}
_OF_A_RUN = "discount", "seed", "steps", "episodes", "max_steps"


class _KeywordError(ModelError, TypeError):
    """Python's own error for an unknown keyword is a `TypeError`."""


def no_such_setting(owner: type, name: str, known: Collection[str]) -> ModelError:
    """Return the error for a setting that a class lacks, with what was probably meant."""
    from difflib import get_close_matches

    meant = _OURS.get(name, name)
    if meant not in known and meant in _EXPLORING and "explore" in known:
        hint = f"Write explore={_EXPLORING[meant]}({meant}=...). "
    elif meant in _OF_A_RUN:
        hint = f"Give {meant}= (--{meant.replace('_', '-')}) to learn or compare. "
    else:
        hint = "".join(f"Did you mean {x}? " for x in get_close_matches(meant, known, 1, 0.7))
    listed = ", ".join(known) or "none"
    return _KeywordError(f"{owner.__name__} has no setting {name!r}. {hint}It has {listed}.")


@cache
def _without_self(method: Any) -> Signature:
    whole = signature(method)
    return whole.replace(parameters=[*whole.parameters.values()][1:])


class _OfInit:
    def __get__(self, instance: Any, owner: Any) -> Signature:
        if instance is not None:
            raise AttributeError("__signature__")
        return _without_self(owner.__init__)


class KnownKeywords:
    """A base for dataclasses, whose generated ``__init__`` cannot say what it takes."""

    #: Help pages would otherwise show the signature of ``__new__``.
    __signature__ = _OfInit()

    def __new__(cls, *_arguments: Any, **keywords: Any) -> Self:
        known = cls.__signature__.parameters if keywords else {}
        unknown = [name for name in keywords if name not in known]
        if unknown and not any(x.kind is x.VAR_KEYWORD for x in known.values()):
            raise no_such_setting(cls, unknown[0], known)
        return super().__new__(cls)
