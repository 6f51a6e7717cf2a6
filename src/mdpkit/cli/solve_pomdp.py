"""``mdpkit solve`` for a model whose state is hidden."""

from typing import Any

from mdpkit.cli.answers import save_result
from mdpkit.cli.messages import note
from mdpkit.cli.output import show, show_json
from mdpkit.models.hidden.pomdp import POMDP
from mdpkit.pomdp.solve import solve_pomdp


def run(
    pomdp: POMDP,
    horizon: int | None,
    tol: float | None,
    time_limit: float | None,
    as_json: bool,
    output: str | None,
) -> Any:
    """Solve to a gap of `tol`, print the bounds and the first action, and return the plan."""
    given: dict[str, Any] = {"horizon": horizon, "gap": tol, "time_limit": time_limit}
    plan = solve_pomdp(pomdp, **{name: x for name, x in given.items() if x is not None})
    if as_json:
        show_json(plan.to_dict())
    else:
        show(plan)
    if plan.limit == "time":
        note(
            "The bounds are true as they stand. --time-limit SECONDS lets the search go on longer."
        )
    save_result(plan, output)
    return plan
