"""The unified Markov binary format: a tar archive of flat arrays, with an index in JSON.

The specification is at https://github.com/pmc-tools/umb.
"""

import io
import json
import lzma
import tarfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from fractions import Fraction
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.formats.checkers.actions import distinct_actions
from mdpkit.formats.checkers.answering import OPTIONS, System, answering, state_labels
from mdpkit.formats.checkers.queries import question_of
from mdpkit.formats.streams import check_options, unpacked_bytes
from mdpkit.models.building.assembly import MOST_STATES
from mdpkit.models.building.draft import Draft
from mdpkit.models.building.expectation import weighted_means
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Flags, Floats, Ints, make_rows
from mdpkit.runtime.files import PathLike


@contextmanager
def _checking(file: str) -> Iterator[None]:
    malformed = LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError
    try:
        yield
    except ModelError:
        raise
    except (tarfile.TarError, lzma.LZMAError, zlib.error, *malformed) as error:
        raise ModelError(f"Cannot read {file}: it is cut off or damaged ({error!r}).") from None


def _other_kind(facts: Mapping[str, Any]) -> str | None:
    if facts["time"] != "discrete":
        return "a model in continuous time (a CTMC or a Markov automaton)"
    if facts["#players"] > 1:
        return "a game"
    if facts.get("#observations"):
        return "a partially observable model (POMDP)"
    if "branch-probability-type" not in facts:
        return "a transition system without probabilities"
    return "an interval model" if "interval" in facts["branch-probability-type"]["type"] else None


def _bit_field(table: Any, start: int, size: int) -> Any:
    """Return some bits of each row of bytes, counted from the least significant."""
    first, shift = divmod(start, 8)
    width = (shift + size + 7) // 8
    kind = np.min_scalar_type(2 ** (8 * min(width, 8)) - 1)
    field = table[:, first].astype(kind) >> shift
    for k in range(1, width):
        field |= table[:, first + k].astype(kind) << (8 * k - shift)
    return field & kind.type(2**size - 1)


def _variable(bits: Any, kind: str, size: int, offset: int) -> Any:
    if kind in ("bool", "double"):
        return bits != 0 if kind == "bool" else bits.view(np.float64)
    if kind == "int":
        bits = bits.astype(np.int64) << (64 - size) >> (64 - size)
    return bits.astype(np.int64) + offset if offset else bits


def _are_distinct(table: Any) -> bool:
    rows = np.ascontiguousarray(table).view(f"V{table.shape[1]}").ravel()
    return len(np.unique(rows)) == len(rows)


class Archive:
    """The arrays of a UMB file."""

    def __init__(self, path: PathLike, file: str) -> None:
        self.file, data = file, unpacked_bytes(path)
        with _checking(file):
            stream: Any = io.BytesIO(data) if isinstance(data, bytes) else data
            with tarfile.open(fileobj=stream, mode="r:") as tar:
                self._members = {
                    x.name.removeprefix(".").removeprefix("/"): np.frombuffer(
                        data, np.uint8, x.size, x.offset_data
                    )
                    for x in tar
                    if x.isfile()
                }
            self.index = json.loads(self._members["index.json"].tobytes())
            if (version := self.index["format-version"]) != 1:
                raise ModelError(f"{file} is in version {version} of UMB, and mdpkit reads 1.")
            self.facts = self.index["transition-system"]
            if what := _other_kind(self.facts):
                raise ModelError(f"{file} holds {what}. Only MDPs and Markov chains can be read.")
            self.counts = {x: int(self.facts[f"#{x}"]) for x in ("states", "choices", "branches")}
            if not 0 < self.counts["states"] <= min(MOST_STATES, 8 * len(data)):
                raise ValueError("the number of states is impossible")
            if max(self.counts.values()) > 8 * len(data):
                raise ValueError("it is too small for its numbers of choices and branches")
            self.aps, self.rewards = self._annotations("aps"), self._annotations("rewards")

    def _annotations(self, group: str) -> dict[str, tuple[str, Any]]:
        found = self.index.get("annotations", {}).get(group, {})
        return {x.get("alias", k): (f"annotations/{group}/{k}", x) for k, x in found.items()}

    def _array(self, name: str, dtype: Any, count: int) -> Any:
        """Return a member. One that is left out is all zeros."""
        if name not in self._members:
            return np.zeros(count, dtype)
        if len(array := self._members[name].view(dtype)) != count:
            raise ValueError(f"{name} has {len(array):,} entries, not {count:,}")
        return array

    def _starts(self, name: str, groups: int, members: int) -> Ints:
        is_stored = name in self._members
        starts = self._array(name, "<i8", groups + 1).copy() if is_stored else np.arange(groups + 1)
        if starts[0] or starts[-1] != members or (starts[1:] < starts[:-1]).any():
            raise ValueError(f"the offsets in {name} do not fit")
        return starts  # type: ignore[no-any-return]

    def _flags(self, name: str) -> Flags:
        count = self.counts["states"]
        with _checking(self.file):
            packed = self._array(name, np.uint8, -(-count // 64) * 8)
        return np.unpackbits(packed, count=count, bitorder="little").view(bool)

    def _numbers(self, name: str, kind: Mapping[str, Any], count: int) -> Floats:
        if kind["type"] == "double" or name not in self._members:
            return self._array(name, "<f8", count).copy()  # type: ignore[no-any-return]
        if kind["type"] != "rational":
            raise ModelError(f"{self.file}: {name} holds numbers of the type {kind['type']!r}.")
        half = kind.get("size", 128) // 16
        distinct, places = np.unique(self._array(name, f"V{2 * half}", count), return_inverse=True)
        whole = partial(int.from_bytes, byteorder="little")
        exact = (Fraction(whole(x[:half], signed=True), whole(x[half:])) for x in distinct.tolist())
        return np.fromiter(map(float, exact), float)[places]

    def _action_words(self) -> list[str]:
        count, folder = self.facts.get("#choice-actions", 0), "actions/choices"
        if f"{folder}/strings.bin" not in self._members:
            return [*map(str, range(min(count, 2**20)))] or [""]
        text = self._members[f"{folder}/strings.bin"].tobytes()
        starts = self._starts(f"{folder}/string-mapping.bin", count, len(text))
        return [text[a:b].decode() for a, b in pairwise(starts)]

    def variables(self, are_distinct: bool = False) -> tuple[dict[str, Any], bool]:
        """Return the states' variables of plain types, and whether they tell the states apart."""
        described = self.index.get("valuations", {}).get("states")
        data = self._members.get("valuations/states/valuations.bin")
        if not described or data is None or not len(data) or len(described["classes"]) != 1:
            return {}, False
        table, found, start, is_whole = data.reshape(self.counts["states"], -1), {}, 0, True
        for entry in described["classes"][0]["variables"]:
            kind = entry["type"]["type"] if "type" in entry else None
            usual = {"bool": 1, "rational": 128}.get(kind or "", 64)
            size = entry["type"].get("size", usual) if kind else entry["padding"]
            start += bool(entry.get("is-optional"))
            if kind in ("bool", "int", "uint", "double") and not entry.get("is-optional"):
                bits = _bit_field(table, start, size)
                found[str(entry["name"])] = _variable(bits, kind, size, entry.get("offset", 0))
            elif kind:
                is_whole = False
            start += size
        return found, is_whole and (are_distinct or _are_distinct(table))

    def _paid(self, reward: str | None, entity: str) -> Floats | None:
        if reward is None or entity not in self.rewards[reward][1]["applies-to"]:
            return None
        folder, described = self.rewards[reward]
        return self._numbers(
            f"{folder}/{entity}/values.bin", described["type"], self.counts[entity]
        )

    def system(self, reward: str | None, are_distinct: bool = False) -> System:
        """Return the model, paying one of its reward models."""
        n, pairs, size = self.counts.values()
        with _checking(self.file):
            successors = self._array("branch-to-target.bin", "<u8", size)
            if successors.max(initial=0) >= n:
                raise ValueError("a branch leads to no state")
            kind = self.facts["branch-probability-type"]
            rows = make_rows(
                self._starts("state-to-choices.bin", n, pairs),
                self._starts("choice-to-branches.bin", pairs, size),
                successors,
                self._numbers("branch-to-probability.bin", kind, size),
                np.zeros(pairs) if (paid := self._paid(reward, "choices")) is None else paid,
            )
            if (paid := self._paid(reward, "branches")) is not None:
                means = weighted_means(rows.first_outcome, rows.probabilities, paid)
                rows = make_rows(*rows[:4], rows.rewards + means)
            paid = self._paid(reward, "states")
            choices = self._array("actions/choices/values.bin", "<u4", pairs)
            names, actions = distinct_actions(rows.first_pair, self._action_words(), choices)
            variables, are_names = self.variables(are_distinct)
        members = {name: f"{folder}/states/values.bin" for name, (folder, _) in self.aps.items()}
        members["init"] = "state-is-initial.bin"
        labels = {name: partial(self._flags, member) for name, member in members.items()}
        states = state_labels(variables if are_names else {}, n)
        draft = Draft(states, names, rows, actions, place=lambda _: self.file)
        return System(self.file, draft, labels, list(self.rewards), variables, paid)


def read(path: PathLike, **options: Any) -> MDP:
    """Read a UMB file, plain or packed with gzip or xz."""
    check_options(path, options, OPTIONS)
    archive = Archive(path, str(path))
    question = question_of(str(path), options, list(archive.rewards))
    return answering(archive.system(question.reward), question, options)
