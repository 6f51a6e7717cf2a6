"""A policy that is drawn once, at the start, from among several."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from mdpkit.errors import ModelError
from mdpkit.models.building.arguments import numbers
from mdpkit.models.rows import frozen
from mdpkit.runtime.randomness import generator

if TYPE_CHECKING:
    import pandas


class Lottery:
    """Policies with a chance for each. One is drawn at the start, and then followed throughout.

    Parameters
    ----------
    policies : sequence
        Anything that `Policy` takes.
    chances : sequence of float

    Examples
    --------
    >>> import mdpkit as mk
    >>> mdp = mk.MDP.from_rows([("s", "a", "s", 1, 1), ("s", "b", "s", 1, 3)], discount=0.5)
    >>> round(mk.evaluate(mdp, Lottery([{"s": "a"}, {"s": "b"}], [0.75, 0.25])).value("s"), 9)
    3.0
    """

    def __init__(self, policies: Sequence[Any], chances: Any) -> None:
        self.policies, given = tuple(policies), numbers(chances, "chances")
        fits = given.shape == (len(self.policies),) and (given > 0).all()
        if not fits or not abs(given.sum() - 1) <= 1e-9:
            raise ModelError(
                f"A lottery among {len(self.policies)} policies needs as many positive chances "
                f"that sum to 1, not {chances!r}."
            )
        self.chances = frozen(given / given.sum(), float)

    def draw(self, seed: int = 0) -> Any:
        """Return one of the policies, at random."""
        return self.policies[generator(seed).choice(len(self.chances), p=self.chances)]

    def decide(self, *_: Any) -> NoReturn:
        """Raise: a lottery cannot act until it has been drawn."""
        raise ModelError(
            "A lottery is drawn once, so it is not one policy. Use lottery.draw(seed) or one of "
            "lottery.policies. The evaluations and simulate take it whole."
        )

    def to_frame(self) -> "pandas.DataFrame":
        """Return a row for each policy and state, with the policy's number and its chance."""
        import pandas

        rows = [
            (number, chance, state, action)
            for number, chance in enumerate(self.chances)
            for state, action in self.policies[number].items()
        ]
        return pandas.DataFrame(rows, columns=["policy", "chance", "state", "action"])

    def __repr__(self) -> str:
        lines = (f"  {p:.6g}: {x!r}" for p, x in zip(self.chances, self.policies, strict=True))
        return "\n".join([f"Lottery among {len(self.policies)} policies, drawn once:", *lines])


def lottery_of(given: Any) -> Lottery | None:
    """Return the lottery that a policy or a result stands for, if it is one."""
    found = getattr(given, "__dict__", {}).get("policy", given)
    return found if isinstance(found, Lottery) else None
