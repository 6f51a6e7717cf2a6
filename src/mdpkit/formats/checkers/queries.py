"""The question that is asked of a model: a query in PRISM's notation, or the same as options."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from mdpkit.errors import ModelError
from mdpkit.formats.checkers.expressions import SUM, Tree, Words, value_of
from mdpkit.models.labels import name_some

#: The options that ask a question.
ASKING = ("query", "target", "avoid", "reward")
_MOST_NAMED = 50

_OPERATOR = re.compile(r"(P|R|S|T|LRA)(min|max)?")
_WAY_OUT = (
    'mdpkit answers P [F "a"], P ["a" U "b"], each also with <=k; R [F "a"], R [C], R [C<=k], '
    'R [S], T [F "a"] and S ["a"]; with min=?, max=? or, for a Markov chain, =?.'
)
#: What is refused, as patterns for a query whose labels were emptied.
_REFUSED = {
    r"^\s*multi\b": "several objectives (multi)",
    r"^\s*filter\b": "a filter",
    r"^\s*quantile\b": "a quantile",
    r"^\s*<<": "a game",
    r"^\s*[AE]\s*\[": "a path quantifier (A or E)",
    r"\|\|": "a condition (||)",
    r"\[.*\b[PRST](min|max)?\s*(\{[^}]*\})?\s*(min|max)?\s*[<>=][^\[\]]*\[": "a nested query",
    r"\[[\s(!]*G\b|\bF[\s(]*G\b": "the operator G (always)",
    r"\[[\s(!]*X\b": "the operator X (next)",
    r"\[\s*I\s*=": "an instantaneous reward (I)",
    r"\b[FUC]\s*(\^|\{|rew\b)": "a bound on a reward",
    r"\b[FU]\s*[\[>=]": "a lower bound on the steps",
    r"^\s*R\s*\[": "rewards that count only on steps, in states or over time",
}
_INSTEAD = {
    "the operator G (always)": 'Pmax=? [G "a"] is 1 minus Pmin=? [F !"a"], and the same holds '
    "with min and max swapped, or with <=k."
}


class Question(NamedTuple):
    """What the values of a model are to mean.

    `goal` is where the process ends well. Until then it must stay where `safe` holds. A step pays
    the reward model `reward`, or else `paid`; with neither, reaching the goal pays 1.
    """

    goal: Tree = None
    safe: Tree = True
    reward: str | None = None
    paid: Tree = None
    steps: int | None = None
    average: bool = False
    discount: float | None = None
    minimize: bool | None = None
    text: str | None = None


def listing(kind: str, names: Iterable[str]) -> str:
    """Return a sentence with the names that a file has."""
    listed = name_some(list(names), _MOST_NAMED)
    return f"Its {kind}s are {listed}." if listed else f"It has no {kind}s."


def _refusal(text: str, what: str, way_out: str = _WAY_OUT) -> ModelError:
    return ModelError(f"The query {text[:200]} has {what}, which is not supported.\n{way_out}")


def refuse_by_name(text: Any) -> None:
    """Raise if a query has something that mdpkit does not answer."""
    if not isinstance(text, str) or len(text) > 100_000:
        raise ModelError('A query is text of up to 100,000 characters, as in Pmax=? [F "done"].')
    for pattern, what in _REFUSED.items():
        if re.search(pattern, re.sub(r'"[^"]*"', '""', text)[:2000]):
            raise _refusal(text, what, _INSTEAD.get(what, _WAY_OUT))


def _number(words: Words) -> float:
    def unknown(name: str) -> Any:
        raise ModelError(f"In the query {words.text[:200]}: {name} is not a known constant.")

    return float(value_of(words.expression(SUM), unknown, unknown))


def _steps(words: Words) -> int | None:
    if not (sign := words.takes("<=", "<")):
        return None
    steps = _number(words) - (sign == "<")
    if not (steps >= 0 and steps.is_integer()):
        raise ModelError(f"In the query {words.text[:200]}: the steps must be a whole number.")
    return int(steps)


def _reaching(words: Words) -> Question:
    safe = True if words.takes("F") else words.expression()
    if safe is not True or words.peek() == "U":
        if words.peek() in ("W", "R"):
            raise _refusal(words.text, f"the operator {words.peek()} (weak until or release)")
        words.expect("U")
    steps = _steps(words)
    return Question(words.expression(), safe, steps=steps)


def _rewarded(words: Words) -> Question:
    if words.takes("S", "LRA"):
        return Question(average=True)
    if words.takes("F"):
        return Question(words.expression())
    if not (word := words.takes("C", "Cdiscount")):
        raise words.fault("F, C or S")
    steps, discount = _steps(words), None
    if word != "C" or words.takes("discount"):
        words.expect("=")
        discount = _number(words)
    return Question(steps=steps, discount=discount)


def _reward_name(words: Words, names: Sequence[str], file: str) -> str:
    if not words.takes("{"):
        if len(names) == 1 or "" in names:
            return "" if "" in names else names[0]
        known = listing("reward model", names)
        raise ModelError(f'{file}: name the reward model, as in R{{"time"}}. {known}')
    word = words.pop()
    words.expect("}")
    is_place = word.isdecimal() and 0 < float(word) <= len(names)
    return names[int(word) - 1] if is_place else word.strip('"')


def parse_query(text: str, reward_names: Sequence[str], file: str) -> Question:
    """Read a query.

    >>> parse_query('Pmin=? [!"lost" U<=9 x=3]', [], "")[:5]
    (('=', 'x', 3.0), ('!', ('label', 'lost')), None, None, 9)
    """
    refuse_by_name(text)
    words = Words(text)
    if not (match := _OPERATOR.fullmatch(words.peek())):
        raise ModelError(f"{words.fault('P, R, T or S')}\n{_WAY_OUT}")
    words.pop()
    reward = _reward_name(words, reward_names, file) if match[1] == "R" else None
    direction = match[2] or words.takes("min", "max")
    if words.peek() in ("<", "<=", ">", ">="):
        raise _refusal(text, "a threshold", "Ask for the number with min=? or max=?, and compare.")
    for word in "=?[":
        words.expect(word)
    if match[1] in ("P", "R"):
        question = _reaching(words) if reward is None else _rewarded(words)
    elif match[1] == "T":
        words.expect("F")
        question = Question(words.expression(), paid=1)
    else:
        question = Question(paid=words.expression(), average=True)
    words.expect("]")
    words.takes(";")
    if words.peek():
        raise words.fault("nothing more")
    minimize = direction == "min" if direction else None
    return question._replace(reward=reward, minimize=minimize, text=text)


def _from_options(target: Any, avoid: Any, reward: Any, names: Sequence[str]) -> Question:
    if avoid is not None and (target is None or reward is not None):
        raise ModelError(
            "avoid= (--avoid) asks for the probability of reaching a target first, so it needs "
            "target= and no reward=."
        )
    if target is None and reward is None and len(names) == 1:
        reward = names[0]
    goal = None if target is None else ("label", target)
    return Question(goal, True if avoid is None else ("!", ("label", avoid)), reward)


def question_of(file: str, options: dict[str, Any], reward_names: Sequence[str]) -> Question:
    """Return the question that the options ask, and take those options out."""
    query, *others = (options.pop(name, None) for name in ASKING)
    if query is not None and others != [None] * 3:
        raise ModelError(
            "A query says what to reach and to count. Leave out target, avoid and reward."
        )
    try:
        if query is None:
            question = _from_options(*others, reward_names)  # type: ignore[call-arg]
        else:
            question = parse_query(query, reward_names, file)
    except RecursionError:
        raise ModelError("The query is nested too deeply.") from None
    if question.reward is not None and question.reward not in reward_names:
        known = listing("reward model", reward_names)
        raise ModelError(f"{file} has no reward model {question.reward!r}. {known}")
    return question
