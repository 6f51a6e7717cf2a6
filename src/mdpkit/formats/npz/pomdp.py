"""A whole `POMDP` in an .npz archive: its MDP, and the sensor beside it."""

from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.formats.npz import mdp
from mdpkit.formats.npz.container import Archive, labels_from_json, labels_to_json
from mdpkit.models.hidden.pomdp import POMDP
from mdpkit.models.hidden.sensor import build_sensor, step_columns
from mdpkit.models.rows import frozen

VERSION = mdp.VERSION


def pack(pomdp: POMDP) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the header and the arrays. The rewards of steps have the user's sign."""
    header, arrays = mdp.pack(pomdp.mdp)
    sensor, rewards = pomdp.sensor.rows, pomdp.step_rewards
    return header | {"observations": labels_to_json(pomdp.observations)}, arrays | {
        "sensor_counts": np.diff(sensor.first_outcome),
        "sensor_observations": sensor.successors,
        "sensor_probabilities": sensor.probabilities,
        "step_rewards": None if rewards is None else pomdp.mdp.sign * rewards,
    }


def unpack(archive: Archive, **options: Any) -> POMDP:
    """Return the model, validated like any other. Options override what is stored."""
    if "step_rewards" in archive and options.get("terminal") is not None:
        raise ModelError(
            f"terminal= cannot change {archive.path}, whose rewards depend on the observation. "
            "Save it as .pomdp, and load that with terminal=."
        )
    model = mdp.unpack(archive, **options)
    observations = labels_from_json(archive.header["observations"], "observation")
    counts = archive.array("sensor_counts", np.int64, 1)
    seen = archive.array("sensor_observations", np.uint32, 1)
    fits = len(counts) == len(model.states) * len(model.action_labels) and counts.sum() == len(seen)
    if not fits or counts.max() > len(seen):
        raise ValueError("the sensor does not fit the rest of the model")
    state, action = np.divmod(np.repeat(np.arange(len(counts)), counts), len(model.action_labels))
    columns = action, state, seen, archive.array("sensor_probabilities", np.float64, 1)
    sensor = build_sensor(model, observations, columns, {}, lambda _: str(archive.path))
    if "step_rewards" not in archive:
        return POMDP(model, sensor)
    rewards = archive.array("step_rewards", np.float64, 1)
    if len(rewards) != step_columns(model, sensor.rows)[0][-1] or not np.isfinite(rewards).all():
        raise ValueError("the rewards do not fit the rest of the model")
    return POMDP(model, sensor, frozen(model.sign * rewards, float))
