"""Storm's explicit format for Markov decision processes and Markov chains."""

from typing import Any

from mdpkit.formats.checkers.answering import OPTIONS
from mdpkit.formats.drn.reader import parse_drn
from mdpkit.formats.drn.writer import saved_question, write
from mdpkit.formats.streams import check_options, decode, read_bytes
from mdpkit.models.mdp import MDP
from mdpkit.runtime.files import PathLike

__all__ = ["read", "write"]


def read(path: PathLike, **options: Any) -> MDP:
    """Read a DRN file. The options are those of `MDP`, and a question."""
    check_options(path, options, OPTIONS)
    options = {name: value for name, value in options.items() if value is not None}
    data = read_bytes(path)
    if not data.isascii():
        data = decode(data, path).encode()
    if b"\n" not in data:
        data = data.replace(b"\r", b"\n")
    if not {"target", "query"} & options.keys() and (question := saved_question(data)):
        defaults, must_terminate = question
        mdp = parse_drn(data, str(path), **(defaults | options))
        return mdp.replace(must_terminate=must_terminate)
    return parse_drn(data, str(path), **options)
