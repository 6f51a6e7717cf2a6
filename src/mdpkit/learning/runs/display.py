"""A run as a table for people."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

from mdpkit.results.text import Tabular


class Sheet(Tabular):
    """Lays a run out as the planners' results are."""

    def __init__(self, run: Any) -> None:
        self.run, self.reader = run, run._reader
        states = run.states if run.has_states else []
        self.mdp: Any = SimpleNamespace(states=states)

    def headline(self) -> str:
        return self.run.headline()

    def columns(self, states: range) -> dict[str, Sequence[Any]]:
        def text(place: int) -> str:
            mixture = self.run.probabilities(self.run.states[place])
            if len(mixture) > 1:
                return ", ".join(f"{action} {chance:.3g}" for action, chance in mixture.items())
            return str(next(iter(mixture))) if mixture else "(terminal)"

        if not states:
            return {}
        name = "cost" if self.reader.sign < 0 else "value"
        values = {} if self.reader.rule.is_interpreted else {name: self.run.values[: len(states)]}
        return values | {"action": [text(place) for place in states]}

    def _table(self, limit: int | None) -> tuple[dict[str, Any], list[str]]:
        return super()._table(limit) if self.mdp.states else ({}, [])

    def notes(self) -> list[str]:
        curves, noun = self.run.curves(), "cost" if self.reader.sign < 0 else "reward"
        steps = curves["step"][-1] - (curves["step"][-2] if len(curves["step"]) > 1 else 0)
        line = f"Over the last {steps:,} step{'s' * int(steps > 1)}: "
        line += f"{noun} {self.run.average_reward:.4g} a step"
        if (length := curves["episode_length"][-1]) > 0:
            line += f" and {curves['episode_reward'][-1]:.4g} an episode of {length:,.1f} steps"
        notes = [line]
        if hasattr(self.run, "gain"):
            notes.append(f"Estimated gain: {self.run.gain:.6g}")
        return notes
