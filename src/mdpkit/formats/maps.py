"""Grid worlds that are drawn in a text file."""

import inspect
import re
from typing import Any

from mdpkit.errors import ModelError
from mdpkit.formats.streams import check_options, read_text
from mdpkit.models.grids.gridworld import GridWorld
from mdpkit.runtime.files import PathLike

#: A text that can only be a map: walls, floor and single letters, with no digit or separator.
TOP = re.compile(r"(?=[^#.]*[#.]|[SFHG\s]+\Z)(?![^a-z]*[a-z]{3})[#.A-Za-z\s]+\Z")
#: A racetrack has a start and a finish, and neither goal nor hole. Its size may come first.
TRACK = re.compile(
    r"\s*\d+ *, *\d+\s*\n#{4}[#.A-Za-z\s]+\Z"
    r"|(?=[^Ss]*[Ss])(?=[^Ff]*[Ff])(?=[^#@]*[#@])[#@.SsFf\s]+\Z"
)


def read(path: PathLike, **options: Any) -> GridWorld:
    """Read a map, with the keywords of `GridWorld`."""
    check_options(path, options, [*inspect.signature(GridWorld).parameters][1:])
    text = read_text(path)
    try:
        return GridWorld("\n".join(text.splitlines()), **options)
    except ModelError as error:
        raise ModelError(f"{path}: {error}", error.faults) from None
