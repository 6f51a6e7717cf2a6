"""The grammar of Cassandra's format, as specified with pomdp-solve."""

from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.formats.cassandra.rules import ANY, Rules
from mdpkit.formats.cassandra.words import END, Words, to_count, to_number
from mdpkit.models.building.arguments import checked_discount, start_distribution
from mdpkit.models.labels import Labels, name_some
from mdpkit.models.rows import Floats

#: The limit on states × actions, and on observations.
MOST_PAIRS = 20_000_000
HEADINGS = ("discount", "values", "states", "actions", "observations")


class Parser:
    """Reads a whole file: the header, then the rules of the tables ``t``, ``o`` and ``r``."""

    def __init__(self, words: Words) -> None:
        self.words = words
        self.header: dict[str, Any] = {}
        self._codes: dict[str, dict[str, int]] = {}
        while (heading := words.peek().lower()) in (*HEADINGS, "start"):
            line, earlier = words.line, self.header.get(heading)
            words.take()
            self.header[heading] = self._start() if heading == "start" else self._heading(heading)
            # As in pomdp-solve, the last discount and the last kind of values hold.
            repeated = earlier is not None and heading not in ("discount", "values")
            if repeated and (heading == "start" or earlier != self.header[heading]):
                words.fail(f"'{heading}' is given for a second time.", line)
        if words.peek().lower() not in ("t", "o", "r", END):
            words.expected(f"one of {', '.join(HEADINGS)}, start, T, O or R")
        self._require("states", "actions")
        sensed = ["observations"] if "observations" in self.header else []
        self._axes = {
            "t": ["actions", "states", "states"],
            "o": ["actions", "states", "observations"],
            "r": ["actions", "states", "states", *sensed],
        }
        self.tables = {
            name: Rules([len(self.header.get(axis, ())) for axis in axes], str(words.path))
            for name, axes in self._axes.items()
        }
        while words.peek() != END:
            self._rule()

    def _require(self, *headings: str) -> None:
        for heading in headings:
            if heading not in self.header:
                self.words.expected(f"'{heading}:' by now")

    def _colon(self) -> None:
        if not self.words.skip(":"):
            self.words.expected("':'")

    def _at_statement(self) -> bool:
        peek = self.words.peek
        two_words = peek().lower() == "start" and peek(1).lower() in ("include", "exclude")
        return peek() == END or peek(1) == ":" or (two_words and peek(2) == ":")

    def _heading(self, heading: str) -> Any:
        self._colon()
        words, line = self.words, self.words.line
        if heading == "discount":
            discount = words.numbers(1, "a discount from 0 to 1")[0][0]
            try:
                return checked_discount(discount)
            except ModelError as error:
                words.fail(f"t{str(error)[1:]}", line)
        if heading == "values":
            if words.peek().lower() not in ("reward", "rewards", "cost", "costs"):
                words.expected("'reward' or 'cost'")
            return words.take().lower().removesuffix("s")
        labels = self._labels(heading)
        sizes = {name: len(self.header.get(name, "1")) for name in HEADINGS[2:]}
        n_states, n_actions, n_observations = (sizes | {heading: len(labels)}).values()
        if n_states * n_actions > MOST_PAIRS or n_states**2 * n_actions * n_observations >= 2**63:
            words.fail(
                f"the model is too large. States × actions may be at most {MOST_PAIRS:,}, and "
                "states² × actions × observations must be below 2⁶³.",
                line,
            )
        return labels

    def _labels(self, heading: str) -> Labels:
        """Read a count, or a list of names."""
        words, line = self.words, self.words.line
        codes = self._codes[heading] = {}
        if (count := to_count(words.peek())) is not None:
            listed = [words.take()]
            while to_count(words.peek()) is not None:
                listed.append(words.take())
            if listed[1:] and listed != [str(index) for index in range(len(listed))]:
                words.fail(f"expected one count or a list of names; {heading} count from 0.", line)
            count = len(listed) if listed[1:] else count
            if not 0 < count <= MOST_PAIRS:
                words.fail(f"expected from 1 to {MOST_PAIRS:,} {heading}, not {count:,}.", line)
            return Labels(range(count), heading[:-1])
        while not (codes and self._at_statement()):
            name = words.peek()
            if self._at_statement() or to_number(name) is not None or set(name) & set("*:,;"):
                words.expected("a name" if codes else f"the number of {heading}, or their names")
            if name in codes:
                words.fail(f"the {heading[:-1]} {name!r} is listed twice.")
            codes[words.take()] = len(codes)
        return Labels(list(codes), heading[:-1])

    def _index(self, heading: str) -> int:
        """Read a name, a number or a wildcard."""
        word, codes = self.words.peek(), self._codes[heading]
        if (index := codes.get(word)) is None:
            if not word.isdigit() and word != "*":
                self.words.end_number()
                word = self.words.peek()
            labels, index = self.header[heading], ANY if word == "*" else to_count(word)
            if index is None or index >= len(labels):
                known = name_some(labels) if codes else f"0 to {len(labels) - 1}"
                self.words.expected(f"one of the {heading} ({known}) or '*'")
        self.words.take()
        return index

    def _start(self) -> Floats:
        self._require("states")
        words, states = self.words, self.header["states"]
        line, exclude = words.line, words.skip("exclude")
        listed = exclude or words.skip("include")
        self._colon()
        # Only lower case is reserved, so a state may be called Reset.
        is_name = words.peek() in self._codes["states"] and not words.peek().islower()
        if not (listed or is_name) and (words.skip("uniform") or words.skip("reset")):
            return np.full(len(states), 1 / len(states))
        lone = to_count(words.peek()) is not None and to_number(words.peek(1)) is None
        lone = lone and (len(states) > 1 or words.peek() == "0")
        if listed or lone or to_number(words.peek()) is None:
            chosen = np.zeros(len(states), bool)
            indices = {self._index("states")}
            while not self._at_statement():
                indices.add(self._index("states"))
            chosen[slice(None) if ANY in indices else list(indices)] = True
            if not (count := np.count_nonzero(chosen != exclude)):
                words.fail("the start excludes every state.", line)
            return (chosen != exclude) / count
        weights = np.array(words.numbers(len(states), "start probabilities")[0])
        try:
            return np.asarray(start_distribution(states, weights))
        except ModelError as error:
            words.fail(f"t{str(error).splitlines()[0][1:]}", line)

    def _rule(self) -> None:
        """Read a statement of T, O or R: some indices, then values for all the other axes."""
        words = self.words
        if (name := words.peek().lower()) not in self.tables:
            advice = "The header and the start come first." if name in (*HEADINGS, "start") else ""
            words.expected(
                "T, O or R", "Is there a number too many?" if name[0].isdigit() else advice
            )
        if name == "o":
            self._require("observations")
        words.take()
        self._colon()
        axes, rules = self._axes[name], self.tables[name]
        index = [self._index("actions")]
        while len(index) < len(axes) and words.skip(":"):
            index.append(self._index(axes[len(index)]))
        if name == "r" and len(index) == len(axes) == 3 and words.skip(":") and not words.skip("*"):
            words.expected("'*', since the file declares no observations")
        if len(index) == len(axes):
            values, lines = words.numbers(1, "a number" if name == "r" else "a probability")
            rules.add(index, values[0], lines[0])
        elif len(axes) - len(index) > 2:
            words.expected("':' and a state")
        else:
            self._block(name, index)

    def _block(self, name: str, index: list[int]) -> None:
        """Read a row or a matrix, which replaces all that it covers."""
        words, rules = self.words, self.tables[name]
        shape, line = rules.shape[len(index) :], words.line
        if name != "r" and words.skip("uniform"):
            rules.add(index, 1 / shape[-1], line)
            return
        rules.add(index, 0.0, line)
        if name != "r" and shape == (shape[0],) * 2 and words.skip("identity"):
            rules.add_many([*index, np.arange(shape[0]), np.arange(shape[0])], 1.0, line)
        elif name == "t" and words.skip("reset"):
            row = [*index, ANY][:2]
            if (start := self.header.get("start")) is None:
                rules.add(row, 1 / shape[-1], line)
            else:
                rules.add_many([*row, np.flatnonzero(start)], start[start != 0], line)
        else:
            what = "numbers" if name == "r" else "probabilities"
            for row in ([*index, i] for i in range(shape[0])) if shape[1:] else [index]:
                values, lines = words.numbers(shape[-1], f"{what} in a row")
                for column, value in enumerate(values):
                    if value:
                        rules.add([*row, column], value, lines[column])
