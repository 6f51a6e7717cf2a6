"""The variables of any states or actions, for frames, rules and plots."""

from collections.abc import Collection
from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.field_labels import FieldLabels
from mdpkit.models.label_parts import LabelParts, parts_of
from mdpkit.models.labels import Labels
from mdpkit.models.product_labels import ProductLabels
from mdpkit.models.rows import Ints

#: Both have ``variables``, with each one's values by name, and ``places(name, positions)``.
Variables = ProductLabels | LabelParts


def variables_of(labels: Labels) -> Variables:
    """Return the variables that labels are made of.

    Examples
    --------
    >>> variables_of(Labels(["offer_10", "offer_9", "hired"])).variables
    {'offer': array([ 9, 10]), 'state': array(['hired'], dtype=object)}
    """
    if isinstance(labels, ProductLabels):
        return labels
    if "_parts" not in vars(labels):
        vars(labels)["_parts"] = LabelParts(labels)
    return vars(labels)["_parts"]  # type: ignore[no-any-return]


def digits_of(labels: Labels) -> int:
    """Return how many digits keep the values of each variable apart: five, or a few more."""
    if "_digits" not in vars(labels):
        digits = 5
        for values in variables_of(labels).variables.values():
            numbers = (
                [x for x in values.tolist() if type(x) in (int, float)]
                if values.dtype == object
                else values
            )
            if values.dtype.kind in "fO" and len(own := np.unique(np.array(numbers, float))) > 1:
                own = own[np.isfinite(own)]
                gaps = np.diff(own) / np.maximum(np.abs(own[1:]), np.abs(own[:-1]))
                digits = max(digits, 2 + int(-np.log10(gaps.min(initial=1))))
        vars(labels)["_digits"] = min(digits, 17)
    return int(vars(labels)["_digits"])


def with_names(labels: Labels, names: Any) -> Labels:
    """Return labels whose parts have the given names, or raise if those do not fit."""
    if isinstance(labels, ProductLabels | FieldLabels):
        labels = Labels(labels, labels.kind)
    named = labels.with_fields(names)
    sizes = {len(parts_of(label)) for label in labels[:1000]}
    if len(set(named.fields)) < len(named.fields) or len(named.fields) != max(sizes, default=1):
        raise ModelError(
            f"The {labels.kind}s, such as {labels[0]!r}, need {max(sizes)} different "
            f"name{'s' * (max(sizes) > 1)}, not {names!r}."
        )
    return named


def field_columns(labels: Labels, positions: Ints, taken: Collection[str] = ()) -> dict[str, Any]:
    """Return a frame's column for each field of named tuples. A position of −1 has no label."""
    from mdpkit.models.building.tables.headings import role_of

    if isinstance(labels, ProductLabels) or len(labels.fields) < 2:
        return {}
    parts, columns = variables_of(labels), {}
    for name in (name for name in labels.fields if name in parts.variables):
        places = np.where(positions < 0, -1, parts.places(name, positions))
        column = parts.variables[name][places]
        if (places < 0).any():
            column = np.where(places < 0, None if column.dtype == object else np.nan, column)  # type: ignore[arg-type]
        # Under a heading with a meaning, it would read back as a part of the policy.
        is_taken = role_of(name) or name in ("value", "gain", "bias", "policy", "chance", *taken)
        columns[f"{name} of the {labels.kind}" if is_taken else name] = column
    return columns
