"""Matlab's .mat files, with the P and R of the MDP Toolbox (Chadès et al. 2014).

P is an S × S × A array, or a cell array with a matrix for each action. R is S × A, or like P.
"""

import inspect
import io
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.formats.streams import check_options, read_bytes
from mdpkit.models.building.assembly import Options
from mdpkit.models.building.axes import is_sparse
from mdpkit.models.labels import name_some
from mdpkit.models.mdp import MDP
from mdpkit.runtime import memory_budget
from mdpkit.runtime.files import PathLike

#: The names that are looked for, in order, and in any letter case if none is there as written.
_NAMES = {
    "transitions": ("P", "T", "transitions", "transition"),
    "rewards": ("R", "rewards", "reward"),
    "discount": ("discount", "gamma"),
}
_COMPRESSED, _PIECE = 15, 2**22


def _check_size(data: bytes, path: PathLike) -> None:
    """Raise if the variables would not fit in memory. Dense arrays of zeros pack very well."""
    start, total, order = 128, 0, "little" if data[126:128] == b"IM" else "big"
    while start + 8 <= len(data) and data[126:128] in (b"IM", b"MI"):
        kind, size = (int.from_bytes(data[k : k + 4], order) for k in (start, start + 4))  # type: ignore[arg-type]
        if kind == _COMPRESSED:
            tag = zlib.decompressobj().decompress(
                data[start + 8 : start + 8 + min(size, _PIECE)], 8
            )
            total += int.from_bytes(tag[4:], order)  # type: ignore[arg-type]
        start += 8 + size
    memory_budget.require(
        3 * total, f"Reading {path}", "Save P as a cell array of sparse matrices."
    )


def _variables(path: PathLike) -> dict[str, Any]:
    """Return the variables, with the fields of a struct among them."""
    from scipy.io import loadmat, matlab

    data = read_bytes(path)
    # SciPy 1.14 has no choice of sparse type, and later versions warn unless one is made.
    choice = {"spmatrix": False} if "spmatrix" in inspect.signature(loadmat).parameters else {}
    try:
        _check_size(data, path)
        found = loadmat(io.BytesIO(data), **choice)
    except NotImplementedError:
        raise ModelError(
            f"{path} is in Matlab's format 7.3, which mdpkit does not read. Save it again with "
            "save('model.mat', 'P', 'R', '-v7')."
        ) from None
    except ModelError:
        raise
    except (ValueError, TypeError, LookupError, OSError, zlib.error, matlab.MatReadError) as error:
        raise ModelError(
            f"Cannot read {path} as a Matlab file: {error}. Is it cut off? "
            "In Octave, save with -v7."
        ) from None
    variables = {name: x for name, x in found.items() if not name.startswith("__")}
    for name, x in list(variables.items()):
        if not is_sparse(x) and x.dtype.names and x.size == 1:
            variables |= {f"{name}.{field}": x.flat[0][field] for field in x.dtype.names}
    return variables


def _find(variables: Mapping[str, Any], what: str, given: Any, path: PathLike) -> Any:
    if given is not None:
        if not isinstance(given, str) or given not in variables:
            raise ModelError(
                f"{path} has no variable {given!r}, only {name_some([*variables], 30)}."
            )
        return variables[given]
    for fold in str, str.lower:
        for wanted in _NAMES[what]:
            fits = [name for name in variables if fold(name.rpartition(".")[2]) == fold(wanted)]
            if len(fits) > 1:
                raise ModelError(
                    f"{path}: {name_some(fits)} could each be the {what}. Choose with "
                    f"--{what} ({what}=)."
                )
            if fits:
                return variables[fits[0]]
    return None


def discount_in(path: PathLike, variables: Mapping[str, Any] | None = None) -> Any:
    """Return the discount that a file states, if any."""
    stated = _find(_variables(path) if variables is None else variables, "discount", None, path)
    return stated.item() if np.shape(stated) == (1, 1) else None


def _by_action(array: Any) -> list[Any] | None:
    """Return a matrix for each action, or None for a single matrix."""
    if not is_sparse(array) and array.dtype == object:
        return list(array.ravel())
    return list(np.moveaxis(array, 2, 0)) if array.ndim == 3 else None


def _rewards(array: Any, n_states: int, n_actions: int) -> Any:
    if array is None:
        return np.zeros(n_states)
    if (matrices := _by_action(array)) is not None:
        return matrices
    array = array.toarray() if is_sparse(array) else array
    if array.shape in ((n_states, 1), (1, n_states)):
        return array.ravel()
    return [array] if n_actions == 1 else array


def read(path: PathLike, **options: Any) -> MDP:
    """Read a model. States and actions count from 1, as in Matlab.

    ``transitions`` and ``rewards`` name the variables, where they are not P and R.
    """
    check_options(path, options, ["transitions", "rewards", *Options.__annotations__])
    variables = _variables(path)
    chances, paid = (_find(variables, x, options.pop(x, None), path) for x in [*_NAMES][:2])
    matrices = [] if chances is None else _by_action(chances) or [chances]
    if not matrices or (paid is None and len(matrices) > 1):
        what = "rewards" if matrices else "transitions"
        raise ModelError(
            f"{path} has no variable {_NAMES[what][0]}, only {name_some([*variables], 30)}. Name "
            f"the {what} with --{what} ({what}=)."
        )
    if options.get("discount") is None:
        options["discount"] = discount_in(path, variables)
    n_states, *_ = shape = (*np.shape(matrices[0]), len(matrices))
    if shape[:-1] != (n_states, n_states):
        raise ModelError(
            f"{path}: the transitions have the size {shape}, not states × next states × actions. "
            "If the actions come second, save permute(P, [1 3 2])."
        )
    try:
        return MDP.from_arrays(
            matrices,
            _rewards(paid, n_states, len(matrices)),
            action_first=True,
            states=range(1, n_states + 1),
            actions=range(1, len(matrices) + 1),
            **options,
        )
    except ModelError as error:
        raise ModelError(f"{path}: {error}", error.faults) from None
