"""Telling the caller what to do with an argument of the wrong kind."""

import os
from typing import Any

from mdpkit.errors import ModelError
from mdpkit.models.mdp import MDP
from mdpkit.models.unstored import UnstoredMDP


def kind_text(given: Any) -> str:
    """Return what kind of thing is given, with its article, such as "an MDP"."""
    if any(kind.__name__ == "Env" for kind in type(given).__mro__):
        return "a Gymnasium environment"
    name = type(given).__name__
    return f"{'an' if name[0] in 'AEIOaeio' or name == 'MDP' else 'a'} {name}"


def way_to_a_model(given: Any) -> str:
    """Return a sentence, after a space, on how to get a model from `given`; or nothing."""
    # These classes lie in higher layers or in extras, so they are known by name.
    kinds = {kind.__name__ for kind in type(given).__mro__}
    if isinstance(given, str | os.PathLike):
        return " Read a file with load(path), or take a built-in problem from mdpkit.problems."
    if isinstance(given, MDP):
        return " For an MDP, use solve, or hide its state with POMDP.from_mdp(mdp, observe)."
    if isinstance(given, UnstoredMDP):
        return " Use model.stored()."
    is_list = isinstance(given, list | tuple) and given and isinstance(given[0], MDP | UnstoredMDP)
    if is_list or "StepModels" in kinds:
        return " For a model for each step, use solve_horizon or evaluate_horizon."
    if "POMDP" in kinds:
        return " Use solve_pomdp, or pomdp.mdp for the same problem with the state in view."
    if "Memory" in kinds:
        return " Use learn or simulate."
    if "Simulator" in kinds:
        return " Use learn or simulate" + ", or env.reveal() for its MDP" * given.hides_model + "."
    if "Env" in kinds:
        return " Read its table with from_gymnasium(env, discount=), or use learn."
    if kinds & {"Policy", "Evaluation", "Estimates", "Rule"}:
        return " The model is the first argument."
    if callable(given):
        return " If it builds the model, call it first."
    return ""


def wrong_model(given: Any, wanted: str = "an MDP with known transitions") -> ModelError:
    """Return the error for a model that is not of the `wanted` kind."""
    return ModelError(f"This needs {wanted}, not {kind_text(given)}.{way_to_a_model(given)}")


def refuse_query(model: Any, what: str) -> None:
    """Raise if a model's query is about a horizon or the long run, which `what` would pass over."""
    if objective := getattr(model, "objective", None):
        about = f"{model.time_limit:,} steps" if objective == "horizon" else "the long run"
        raise ModelError(
            f"{what} does not cover this model's query, which is about {about}. Use solve, or "
            "leave the query out with mdp.replace(objective=None)."
        )


def check_stored(mdp: Any) -> None:
    """Raise unless `mdp` is an MDP that holds its transitions."""
    if not isinstance(mdp, MDP):
        raise wrong_model(mdp)


def check_known(mdp: Any) -> None:
    """Raise unless `mdp` is an MDP, stored or not."""
    if not isinstance(mdp, MDP | UnstoredMDP):
        raise wrong_model(mdp)
