"""A saved model whose arrays stay in the file, with each rank checking its own states' rows."""

import mmap
import struct
import zipfile
import zlib
from collections.abc import Mapping
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdpkit.errors import ModelError
from mdpkit.formats.npz.container import Archive
from mdpkit.formats.npz.mdp import check_pairs, completed, final_values_of, read_draft, settings_of
from mdpkit.formats.streams import is_gzipped
from mdpkit.models.building.arguments import checked_discount, start_distribution
from mdpkit.models.building.assembly import MOST_STATES
from mdpkit.models.building.dead_ends import stored_dead_pairs
from mdpkit.models.building.draft import Draft
from mdpkit.models.building.quantities import KEYWORDS
from mdpkit.models.building.validation import Namer, inspect, repaired_probabilities
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Floats, Rows, frozen
from mdpkit.runtime import progress
from mdpkit.runtime.ranks import Ranks
from mdpkit.runtime.threads import get_threads, parallel_map

#: The bytes that one thread checks at a time.
_PIECE = 2**25

#: A CRC-32 and the number of bytes that it covers.
Checksum = tuple[int, int]


def _times(a: int, b: int) -> int:
    """Multiply modulo the polynomial of CRC-32, whose highest bit stands for x⁰."""
    product = 0
    for bit in reversed(range(32)):
        product ^= b * (a >> bit & 1)
        b = b >> 1 ^ 0xEDB88320 * (b & 1)
    return product


def joined(first: Checksum, second: Checksum) -> Checksum:
    """Return the checksum of two runs of bytes, one after the other: crc₁·x^(8·length₂) + crc₂.

    >>> joined((zlib.crc32(b"Mar"), 3), (zlib.crc32(b"kov"), 3)) == (zlib.crc32(b"Markov"), 6)
    True
    """
    crc, power = first[0], 1 << 23
    for bit in range(second[1].bit_length()):
        crc = _times(crc, power) if second[1] >> bit & 1 else crc
        power = _times(power, power)
    return crc ^ second[0], first[1] + second[1]


def _checksum(array: NDArray[Any]) -> Checksum:
    data = array.view(np.uint8)
    pieces = [data[k : k + _PIECE] for k in range(0, len(data) or 1, _PIECE)]
    return reduce(joined, parallel_map(lambda piece: (zlib.crc32(piece.data), len(piece)), pieces))


class _Mapping:
    """Gives an archive's vectors as views of its file."""

    def __init__(self, archive: Archive) -> None:
        self.members, file = archive.members, archive.members.fp
        self.data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)  # type: ignore[union-attr]
        #: For each vector given: itself, and the checksum of the .npy header before it.
        self.given: dict[str, tuple[NDArray[Any], Checksum]] = {}

    def start(self, member: zipfile.ZipInfo) -> int:
        """Return where a member's contents begin: after its local header, name and extra field."""
        place = member.header_offset
        return place + 30 + sum(struct.unpack("<HH", self.data[place + 26 : place + 30]))

    def vector(self, name: str, dtype: Any) -> NDArray[Any]:
        self.data.seek(start := self.start(self.members.getinfo(f"{name}.npy")))
        np.lib.format.read_magic(self.data)
        shape, _, found = np.lib.format.read_array_header_1_0(self.data)
        if found != dtype or len(shape) != 1:
            raise ValueError(f"{name} has type {found} and shape {shape}")
        header = self.data[start : self.data.tell()]
        array = np.frombuffer(self.data, dtype, shape[0], self.data.tell())
        self.given[name] = array, (zlib.crc32(header), len(header))
        return array

    def verify(self, rows: Rows, own: range, ranks: Ranks) -> None:
        """Check each vector against the archive's checksum, reading only some states' entries."""
        states = np.array([own.start, own.stop])
        pairs = rows.first_pair[states]
        spans = {
            "first_pair": states,
            "first_outcome": pairs,
            "rewards": pairs,
            "pair_actions": pairs,
        }
        for done, (name, (array, header)) in enumerate(self.given.items()):
            progress.report("checking the file", done, len(self.given))
            start, stop = spans.get(name, rows.first_outcome[pairs])
            stop = len(array) if ranks.rank == ranks.size - 1 else stop
            member = self.members.getinfo(f"{name}.npy")
            found = reduce(joined, ranks.gather(_checksum(array[start:stop])), header)
            if found != (member.CRC, member.file_size):
                raise ValueError(f"the checksum of {name} is wrong")


def _obstacle(archive: Archive, settings: Mapping[str, Any]) -> str | None:
    """Return why an archive cannot be mapped, if it cannot."""
    if archive.header["kind"] != "MDP":
        return f"it holds a {archive.header['kind']}, and only an MDP can be mapped"
    if "quantities" in archive.header:
        return "it has durations or measures. Load it without mmap"
    members = archive.members.infolist()
    if (
        is_gzipped(archive.path)
        or any(member.compress_type != zipfile.ZIP_STORED for member in members)
        or any(start % 8 for start in map(_Mapping(archive).start, members))
    ):
        return "it is compressed, or another program wrote it. Load it and save it again as .npz"
    changes = {
        "terminal": settings.get("terminal") is not None,
        "minimize": settings.get("minimize") not in (None, archive.header["minimize"]),
        "normalize": settings.get("normalize"),
        **{keyword: settings.get(keyword) is not None for keyword in KEYWORDS},
    }
    for name in filter(changes.get, changes):
        return f"{name}= would change its rows. Load it without mmap, and save the result"
    return None


def _check_numbers(draft: Draft, own: range, path: Any) -> bool:
    """Raise unless some states' rows can be used as they are; return `Rows.consecutive`."""
    rows, n_states = draft.rows.block(own.start, own.stop), len(draft.states)
    clean, consecutive, *_ = inspect(rows, n_states)
    paid = _paid(draft, rows)
    if clean and np.isfinite([paid.min(initial=0), paid.max(initial=0)]).all():
        return consecutive
    cuts = rows.cuts(rows.n_transitions // 10**6 + get_threads())
    checked = [_check_part(draft, rows.block(*span), path) for span in pairwise(cuts)]
    return all(checked)


def _paid(draft: Draft, block: Rows) -> Floats:
    """Return the rewards of a block's outcomes; none if the model keeps only those of pairs."""
    span = slice(*block.first_outcome[block.first_pair[[0, -1]]])
    return np.empty(0) if draft.outcome_rewards is None else draft.outcome_rewards[span]


def _check_part(draft: Draft, block: Rows, path: Any) -> bool:
    """Like `_check_numbers`, for a block small enough to copy. It may hold dead ends."""
    rows, names, first = block.part(0, block.n_states), draft.names(), int(block.first_pair[0])
    stuck, paid = stored_dead_pairs(rows), _paid(draft, block)
    rows = rows._replace(rewards=frozen(np.where(stuck, 0, rows.rewards), float))
    clean, consecutive, *_ = inspect(rows, len(draft.states))
    if not clean:
        namer = Namer(lambda pair: names.pair(first + pair), names.place)
        repaired_probabilities(rows, None, len(draft.states), namer, False, 0.0)
    elif (
        not paid.size
        or np.where(stuck[rows.outcome_pairs()], paid == -np.inf, np.isfinite(paid)).all()
    ):
        return consecutive
    raise ModelError(f"Cannot map {path}: its numbers need repair. Load it without mmap.")


def map_model(archive: Archive, options: Mapping[str, Any], comm: Any, insist: bool) -> MDP | None:
    """Return the model that an archive holds. If it cannot be mapped, raise or return None."""
    ranks, obstacle = Ranks(comm), _obstacle(archive, options)
    if obstacle and insist:
        raise ModelError(f"Cannot map {archive.path}: {obstacle}.")
    checksum = zlib.crc32(repr([member.CRC for member in archive.members.infolist()]).encode())
    ranks.agree(f"one with checksum {checksum:08x}", "file")
    if any(ranks.gather(obstacle)):
        return None
    settings, mapping = settings_of(archive, options), _Mapping(archive)
    draft = read_draft(archive, mapping.vector)
    if not 0 < len(draft.states) <= MOST_STATES:
        raise ValueError(f"it has {len(draft.states):,} states")
    own = range(*draft.rows.cuts(ranks.size)[ranks.rank : ranks.rank + 2])
    mapping.verify(draft.rows, own, ranks)
    check_pairs(draft, own)
    consecutive = all(ranks.gather(_check_numbers(draft, own, archive.path)))
    mdp = MDP(
        draft.states,
        draft.action_labels,
        draft.rows._replace(consecutive=consecutive),
        draft.pair_actions,
        draft.outcome_rewards,
        final_values_of(archive, draft.rows),
        checked_discount(settings["discount"]),
        bool(settings["minimize"]),
        start_distribution(draft.states, settings.get("start")),
    )
    return completed(mdp, archive)
