"""Reading memory that another thread writes, which the optimiser would otherwise read only once."""

from typing import Any

from numba.extending import intrinsic


@intrinsic
def peek(typing_context: Any, cell: Any) -> Any:
    """Return ``cell[0]`` as it is now, for an array of 64-bit integers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(cell)(context, builder, arguments[0]).data
        return builder.load_atomic(data, "monotonic", 8)

    return cell.dtype(cell), generate
