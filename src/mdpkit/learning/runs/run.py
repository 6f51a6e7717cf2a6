"""The record of one run."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.formats.npz.container import write_archive
from mdpkit.formats.registry import FORMATS
from mdpkit.formats.streams import suffix_of
from mdpkit.learning.engine import checkpoints
from mdpkit.learning.engine.loop import DivergenceError
from mdpkit.learning.engine.recording import (
    CLOSED_REWARD,
    CLOSED_STEPS,
    EPISODES,
    REWARD,
    STEPS,
)
from mdpkit.learning.engine.session import Session
from mdpkit.learning.runs.changes import changed_task
from mdpkit.learning.runs.display import Sheet
from mdpkit.learning.runs.estimates import Estimates
from mdpkit.learning.runs.memory import memory_of
from mdpkit.learning.runs.packing import VERSION, pack
from mdpkit.learning.runs.reader import Reader
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Floats
from mdpkit.models.settings import whole
from mdpkit.results.plain import plain_data
from mdpkit.results.simulation import Transition
from mdpkit.results.text import SHOWN
from mdpkit.runtime.files import PathLike

if TYPE_CHECKING:
    import pandas


class Snapshot(Estimates):
    """A run at one moment: its values and policy, its latest steps and its rewards.

    Attributes
    ----------
    step, episode : int
        How many steps had been taken, and how many episodes finished.
    accumulated_reward : float
        The sum of all rewards so far, without discount or shaping.
    average_reward : float
        The reward per step since the previous snapshot.
    """

    def __init__(self, reader: Reader, row: Floats, previous: Floats | None) -> None:
        self._recorder, self._row = reader.session.recorder, row
        super().__init__(reader, self._recorder.weights(row))
        self.step, self.episode = int(row[STEPS]), int(row[EPISODES])
        since = row if previous is None else row - previous
        self.accumulated_reward = reader.sign * float(row[REWARD]) + 0.0
        self.average_reward = reader.sign * float(since[REWARD] / max(since[STEPS], 1)) + 0.0

    @cached_property
    def trajectory(self) -> list[Transition]:
        """The latest steps, oldest first."""
        return self._recorder.trajectory(self._row)

    def to_dict(self) -> dict[str, Any]:
        """Return plain data, which `json` can write."""
        rewards = {name: getattr(self, name) for name in ("average_reward", "accumulated_reward")}
        has_weights = len(self._recorded) or self._reader.session.plan.record_values
        learned = super().to_dict() if has_weights else {}
        return {"steps": self.step, "episodes": self.episode} | rewards | learned

    def __repr__(self) -> str:
        return f"Snapshot at step {self.step:,}, average reward {self.average_reward:.4g}"


class _Snapshots(Sequence[Snapshot]):
    """Makes each snapshot when it is asked for."""

    def __init__(self, reader: Reader, rows: Floats) -> None:
        self._reader, self._rows = reader, rows

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, position: Any) -> Any:
        if isinstance(index := range(len(self))[position], range):
            return [self[k] for k in index]
        return Snapshot(self._reader, self._rows[index], self._rows[index - 1] if index else None)

    def __repr__(self) -> str:
        return f"{len(self):,} snapshots"


class Run(Snapshot):
    """What `learn` returns: the last `Snapshot` of a run, and all the earlier ones.

    Attributes
    ----------
    learner
    seed : int
    unit : str
        "step" or "episode": what the run's length, its schedules and ``record_every`` count.
    snapshots : sequence of Snapshot
        One at each multiple of ``record_every``, and one at the end.

    Examples
    --------
    >>> import mdpkit as mk
    >>> run = mk.learn(mk.problems.beam_grid(), mk.QLearning(), steps=2000, record_every=500)
    >>> [snapshot.step for snapshot in run.resume(steps=1000).snapshots]
    [500, 1000, 1500, 2000, 2500, 3000]
    """

    def __init__(self, session: Session) -> None:
        self._session, reader, rows = session, Reader(session), session.recorder.rows()
        repeats = len(rows) > 1 and rows[-1, STEPS] == rows[-2, STEPS]
        self._rows = np.delete(rows, -2, 0) if repeats else rows
        super().__init__(reader, rows[-1], self._rows[-2] if len(self._rows) > 1 else None)
        self.learner, self.seed, self.unit = session.rule, session.plan.seed, session.plan.unit
        self.snapshots: Sequence[Snapshot] = _Snapshots(reader, self._rows)

    @property
    def gain(self) -> float:
        """The estimate of the best average reward, from `DifferentialQLearning`."""
        return self._reader.sign * self._session.agent.gain + 0.0

    @property
    def agent(self) -> Any:
        """The agent of your own that made this run, as it was at the end."""
        if self._session.bridge is None:
            raise AttributeError(f"{self.learner} is a rule, not an agent: see run.memory.")
        return self._session.bridge.agent

    @property
    def memory(self) -> dict[str, Any]:
        """Copies of the numbers, arrays and tables that the rule keeps, as they were at the end.

        A table maps each state to a number, or to a mapping of its actions to numbers. With
        features it is the weights. All are as the rule saw them, with costs negated.
        """
        return memory_of(self._reader)

    def visits(self, state: Any) -> dict[Any, int]:
        """Return how often each action was taken in a state."""
        space, place = self._session.space, self._reader.index(state)
        counts = space.visits[space.pairs(place)][space.positions(place)].tolist()
        return dict(zip(space.actions(place), counts, strict=True))

    def curves(self) -> dict[str, np.ndarray]:
        """Return the columns of `to_frame` as arrays."""
        rows, sign = self._rows, self._reader.sign
        since = np.diff(rows, axis=0, prepend=0)
        episodes = np.where(since[:, EPISODES] > 0, since[:, EPISODES], np.nan)
        return {
            "step": rows[:, STEPS].astype(np.int64),
            "episode": rows[:, EPISODES].astype(np.int64),
            "average_reward": sign * since[:, REWARD] / np.maximum(since[:, STEPS], 1) + 0.0,
            "accumulated_reward": sign * rows[:, REWARD] + 0.0,
            "episode_reward": sign * since[:, CLOSED_REWARD] / episodes + 0.0,
            "episode_length": since[:, CLOSED_STEPS] / episodes,
        }

    def to_frame(self) -> "pandas.DataFrame":
        """Return a row per snapshot.

        The columns are step, episode, average_reward and accumulated_reward, as in `Snapshot`; and
        episode_reward and episode_length, the means over the episodes that finished since the
        previous snapshot.
        """
        import pandas

        return pandas.DataFrame(self.curves())

    def to_dict(self) -> dict[str, Any]:
        """Return plain data, which `json` can write. ``mdpkit learn --json`` prints it."""
        facts = {"learner": str(self.learner), "seed": self.seed}
        facts |= {"steps": self.step, "episodes": self.episode} | Estimates.to_dict(self)
        if hasattr(self, "gain"):
            facts["gain"] = self.gain
        return facts | {"curves": plain_data(self.curves())}

    def resume(
        self, *, steps: int | None = None, episodes: int | None = None, env: Any = None
    ) -> "Run":
        """Go on for more steps or episodes; by default, to the length that was first asked for.

        The result has the same bits as a run that never stopped, and this run is left as it is.

        With `env`, the learner goes on in a changed environment that has the same states, actions
        and discount, and is not told. Between two models the episode goes on, and otherwise a new
        one starts.
        """
        old = self._session
        more, other = (steps, episodes) if self.unit == "step" else (episodes, steps)
        if other is not None:
            raise ModelError(
                f"This run is counted in {self.unit}s, so resume it with {self.unit}s=."
            )
        if more is None and old.clock.time >= old.plan.length:
            raise ModelError(f"This run is complete. To go further, pass {self.unit}s=.")
        if not old.loop.between_steps:
            raise ModelError("This run was stopped in the middle of a step, so it cannot go on.")
        task = old.task if env is None else changed_task(old, env)
        session = Session(task, old.rule, old.plan)
        between_models = isinstance(task.source, MDP) and isinstance(old.task.source, MDP)
        checkpoints.restore(session, checkpoints.capture(old), env is None or between_models)
        if more is None:
            return finish(session, old.plan.length)
        return finish(session, old.clock.time + whole(f"{self.unit}s", more, 1, 10**15))

    def save(self, path: PathLike) -> None:
        """Write the run to an .npz file, from which `load_run` reads it."""
        if (suffix := suffix_of(path)) != ".npz" and suffix in FORMATS:
            raise ModelError(
                f"Cannot write {path}: a run is saved in an .npz file. For a table of its curves, "
                "use mk.save(run, path)."
            )
        write_archive(path, "Run", VERSION, *pack(self))

    def __reduce__(self) -> Any:
        session = self._session
        task = session.task
        return _unpickle, (task, session.rule, session.plan, checkpoints.capture(session))

    def headline(self) -> str:
        """Return what this is a run of."""
        episodes = f" and {self.episode:,} episode{'s' * (self.episode > 1)}" * (self.episode > 0)
        steps = f"{self.step:,} step{'s' * (self.step > 1)}"
        return f"{self.learner} after {steps}{episodes}, seed {self.seed}"

    def to_text(self, limit: int | None = SHOWN) -> str:
        """Return the run as text, with at most `limit` states."""
        return Sheet(self).to_text(limit)

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return Sheet(self)._repr_html_()


def _unpickle(task: Any, rule: Any, plan: Any, checkpoint: checkpoints.Checkpoint) -> Run:
    checkpoints.restore(session := Session(task, rule, plan), checkpoint)
    return Run(session)


def finish(session: Session, stop: int, cancel: Any = None) -> Run:
    """Run a session to a time. If Ctrl-C or divergence stops it, the error carries the run."""
    try:
        session.run(stop, cancel)
    except (KeyboardInterrupt, DivergenceError) as error:
        if session.clock.steps:
            session.close()
            vars(error)["partial"] = Run(session)
            if isinstance(error, KeyboardInterrupt):
                error.add_note(
                    f"The run up to step {session.clock.steps:,} is this error's .partial "
                    "(at a prompt: sys.last_value.partial). It can be read, saved or resumed."
                )
        raise
    except IndexError as error:
        if str(error) == "index is out of bounds":
            error.add_note(
                f"At step {session.clock.steps + 1:,}, compiled code used a state, an action or an "
                "index out of range. In a rule, actions run from 0 to q.n_actions(state) - 1."
            )
        raise
    session.close()
    return Run(session)
