"""The one check, on every command, that no output replaces an input or another output.

An output is a parameter whose callback is `writable`, or calls it. Every other word that names a
file counts as an input, and nothing in mdpkit will write over it while the command runs. So an
output that a command forgets to declare is refused, and destroys nothing.
"""

import os
from collections.abc import Iterator
from copy import copy
from itertools import combinations
from typing import Any

import click

from mdpkit.errors import ModelError
from mdpkit.runtime.files import check_writable, is_same_file, sparing

#: An output that may replace an input, because it holds all that the input did, and more.
_CONTINUES = {"resume": "save"}


def writable(context: click.Context, option: click.Parameter, path: str | None) -> str | None:
    """The callback of a parameter that names an output, so that long work is not done in vain."""
    if path is not None:
        check_writable(path)
        context.meta.setdefault(__name__, {})[option.name] = path
    return path


def _inputs(arguments: dict[str, Any], outputs: dict[str, str]) -> Iterator[str]:
    for name, given in arguments.items():
        successor = outputs.get(_CONTINUES.get(name, ""))
        is_continued = given and successor and is_same_file(given, successor)
        # A study's folder holds nothing that an output could be mistaken for.
        if name in outputs or name == "folder" or is_continued:
            continue
        for word in given if isinstance(given, tuple) else [given]:
            if isinstance(word, str | os.PathLike):
                text = os.fspath(word)
                if "{action}" in text:
                    from mdpkit.formats.streams import files_by_action

                    yield from map(str, (files_by_action(text) or {}).values())
                yield from filter(os.path.exists, [text, text.partition("=")[2].strip(" '\"")])


def guarded(command: click.Command) -> click.Command:
    """Return the command with the check on its outputs."""
    run: Any = command.callback

    def callback(**arguments: Any) -> Any:
        outputs = click.get_current_context().meta.get(__name__, {})
        for first, second in combinations(outputs.values(), 2):
            if is_same_file(first, second):
                raise ModelError(
                    f"The outputs {first} and {second} are one file. Give each a name of its own."
                )
        with sparing(_inputs(arguments, outputs)):
            for path in outputs.values():
                check_writable(path)
            return run(**arguments)

    command = copy(command)
    command.callback = callback
    return command
