"""A model that is drawn as a map."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from mdpkit.errors import ModelError
from mdpkit.models.building.alignment import by_label, terminal_states
from mdpkit.models.building.arguments import numbers
from mdpkit.models.building.assembly import Options, assemble
from mdpkit.models.building.draft import Draft
from mdpkit.models.grids.maps import GridMap
from mdpkit.models.grids.moves import bumps, landings, slips
from mdpkit.models.labels import Labels
from mdpkit.models.layout import COMPASS, KING, Layout
from mdpkit.models.mdp import MDP
from mdpkit.models.rows import Flags, Floats, Ints, frozen, make_rows, offsets
from mdpkit.models.settings import flag, probability, real, whole

FLOOR, WALL, CLIFF, HOLE, GOAL, START = ". F", "#", "C", "H", "G", "S"


class GridWorld(MDP):
    """An `MDP` whose states are the cells of a map.

    States are numbered from 1, row by row, leaving out walls and cliffs. The actions are "north",
    "east", "south" and "west". A move off the map or into a wall leaves the agent where it is.

    =================  ==========================================================
    ``.`` ``F`` space  floor
    ``#``              a wall
    ``S``              the start; with several, one at random
    ``G``              a goal: terminal, and pays 1 unless `step_reward` is given
    ``H``              a hole: terminal
    ``C``              a cliff: pays −100 and returns the agent to the start
    =================  ==========================================================

    Any other character is floor, once one of the keywords below names it.

    Parameters
    ----------
    text : str or list of str
        A line for each row. Cells may be written with a space between them.
    discount : float
    rewards : mapping of character to float
        What a move that ends on such a cell pays, in place of `step_reward`.
    step_reward : float
        What every other move pays; 0 by default.
    edge_penalty : float
        Taken from the reward of a step that points off the map or into a wall.
    teleports : mapping of character to (character, reward)
        Every action in the first cell leads to the second, and pays that reward.
    slip : float
        The probability that a random step replaces the chosen one.
    slip_to : {"any", "sideways"}
        Whether that step is any action's, the chosen one included, or at a right angle to it.
    wind : sequence of int
        For each column, how many cells further north a move that leaves from it ends.
    gusts : float
        The probability that a wind is one cell stronger, and also that it is one weaker.
    king_moves : bool
        Add the diagonal actions, such as "north-east". A blocked one slides along the wall.
    terminal, start
        As in `MDP`, but characters may stand for their cells. They replace ``G`` and ``H``, and
        ``S``.
    measures, durations
        As in `MDP`, given as numbers or functions.
    minimize, normalize : bool
        See `MDP`.

    Examples
    --------
    >>> grid = GridWorld('''
    ...     S . .
    ...     . # G''', slip=0.2, slip_to="sideways", discount=0.9)
    >>> grid.outcomes(grid.state_at(0, 2), "south")
    [(3, 0.1, 0.0), (5, 0.8, 1.0), (2, 0.1, 0.0)]
    """

    layout: Layout

    def __init__(
        self,
        text: str | Iterable[str],
        *,
        discount: float | None = None,
        rewards: Mapping[str, float] | None = None,
        step_reward: float | None = None,
        edge_penalty: float = 0.0,
        teleports: Mapping[str, tuple[str, float] | str] | None = None,
        slip: float = 0.0,
        slip_to: str = "any",
        wind: Sequence[int] | None = None,
        gusts: float = 0.0,
        king_moves: bool = False,
        terminal: Any = None,
        start: Any = None,
        minimize: bool = False,
        normalize: bool = False,
        measures: Mapping[str, Any] | None = None,
        durations: Any = None,
    ) -> None:
        cells = _Cells(GridMap.read(text))
        sign = -1.0 if minimize else 1.0
        moves = KING if flag("king_moves", king_moves) else COMPASS
        steps = np.array(list(moves.values()))
        final_values = cells.final_values(terminal)
        start = cells.start(start)
        pay = np.full(cells.index.shape, real("step_reward", step_reward or 0))
        pay[cells.map.where(CLIFF)] = -100 * sign
        if step_reward is None:
            pay[cells.map.where(GOAL)] = sign
        for character, reward in _mapping("rewards", rewards).items():
            pay[cells.named(character, "rewards")] = real(f"The reward of {character!r}", reward)
        beam_to, beam_pay = cells.teleports(_mapping("teleports", teleports), step_reward or 0)
        cells.check_all_named()

        acting = np.ones(len(cells.states), bool)
        acting[[cells.states.index(state) for state in final_values]] = False
        if (idle := (beam_to >= 0) & ~acting).any():
            where = cells.map.place(cells.index == idle.argmax())
            raise ModelError(f"{where}: a terminal cell has no moves, so it cannot be a teleport.")
        origins = np.flatnonzero(cells.index >= 0)[acting]
        walls = cells.map.where(WALL)
        by_column = _column_winds(wind, walls.shape)
        winds = by_column[origins % walls.shape[1]]
        gusts = real("gusts", gusts, 0, 0.5)
        if gusts and wind is None:
            raise ModelError("gusts make a wind stronger or weaker, so they need wind=.")
        reached, chances = landings(walls, origins, steps, winds, gusts)
        blocked = bumps(walls, origins, steps)[:, :, None]
        earned = pay.ravel()[reached] - sign * real("edge_penalty", edge_penalty) * blocked
        successors = cells.arrivals(start)[reached]

        # Each array now gets the axes (state, action, step really taken, gust).
        taken, odds = slips(steps, probability("slip", slip), slip_to)
        successors, earned = successors[:, taken], earned[:, taken]
        chances = odds[None, :, :, None] * chances[:, None, None, :]
        beaming = np.flatnonzero(beam_to[acting] >= 0)
        chances[beaming] = 0
        first = beaming, slice(None), 0, 0
        chances[first] = 1
        successors[first] = beam_to[acting][beaming, None]
        earned[first] = beam_pay[acting][beaming, None]

        possible = chances > 0
        counts = possible.sum(axis=(2, 3)).ravel()
        rows = make_rows(
            offsets(acting * len(moves)),
            offsets(counts),
            successors[possible],
            chances[possible],
            np.zeros(len(counts)),
        )
        actions = np.tile(np.arange(len(moves), dtype=np.int32), len(origins))
        draft = Draft(cells.states, Labels(moves, "action"), rows, actions, earned[possible])
        options = Options(
            discount=discount,
            minimize=minimize,
            start=start,
            terminal=final_values,
            normalize=normalize,
            measures=measures,
            durations=durations,
        )
        beams = {int(s): int(beam_to[s]) for s in np.flatnonzero(beam_to >= 0)}
        hazards = frozen(cells.map.where(CLIFF + HOLE), bool)
        signs = cells.marks(), hazards, tuple(by_column.tolist() if by_column.any() else ())
        layout = Layout(frozen(cells.index, np.int64), dict(moves), beams, *signs)
        super().__init__(*assemble(draft, options), layout=layout)

    def state_at(self, row: int, column: int) -> int:
        """Return the state of a cell. Rows and columns count from 0 at the top left."""
        height, width = self.layout.cells.shape
        cell = whole("The row", row, 0, height - 1), whole("The column", column, 0, width - 1)
        if self.layout.cells[cell] < 0:
            raise ModelError(f"Row {row}, column {column} is a wall or a cliff, not a state.")
        return int(self.layout.cells[cell]) + 1

    def cell(self, state: Hashable) -> tuple[int, int]:
        """Return the row and column of a state."""
        row, column = self.layout.positions[self.states.index(state)]
        return int(row), int(column)


def _mapping(keyword: str, given: Any) -> Mapping[Any, Any]:
    if given is not None and not isinstance(given, Mapping):
        raise ModelError(f"{keyword} must be a mapping from characters of the map, not {given!r}.")
    return given or {}


def _column_winds(wind: Any, shape: tuple[int, ...]) -> Ints:
    height, width = shape
    strengths = np.zeros(width)
    if wind is not None:
        strengths = numbers(by_label(wind, "wind", Labels(range(width), "column")), "wind")
    if strengths.shape != (width,) or (strengths != np.rint(strengths)).any():
        raise ModelError(f"The wind must be a whole number for each of the {width} columns.")
    return np.clip(strengths, -height - 2, height + 2).astype(np.int64)


class _Cells:
    """Numbers a map's cells, and translates the characters in keywords to states."""

    def __init__(self, grid_map: GridMap) -> None:
        self.map = grid_map
        self.is_state = ~grid_map.where(WALL + CLIFF)
        self.index = np.full(self.is_state.shape, -1)
        self.index[self.is_state] = np.arange(np.count_nonzero(self.is_state))
        self.states = Labels(range(1, int(self.index.max()) + 2))
        self.known = set(FLOOR + WALL + CLIFF + HOLE + GOAL + START)
        if not self.states:
            raise ModelError("The map has no cell to stand on.")

    def named(self, character: Any, keyword: str) -> Flags:
        """Return the cells of a character that a keyword names."""
        if not isinstance(character, str) or len(character) != 1:
            raise ModelError(f"{keyword} must name single characters, not {character!r}.")
        if character == WALL:
            raise ModelError(f"{keyword} names {WALL!r}, which is a wall.")
        if not (cells := self.map.where(character)).any():
            raise ModelError(f"{keyword} names {character!r}, which is not on the map.")
        self.known.add(character)
        return cells

    def check_all_named(self) -> None:
        self.map.check_known(
            self.known,
            "Use . for floor, # for a wall, S, G, H or C, "
            "or name it in rewards=, terminal=, teleports= or start=.",
        )

    def labels(self, name: Any, keyword: str) -> list[int]:
        """Return the states that a character or a state stands for."""
        if not isinstance(name, str):
            return [self.states.index(name) + 1]
        if name == CLIFF:
            raise ModelError(f"{keyword} names {CLIFF!r}, which is a cliff. Use another character.")
        return (self.index[self.named(name, keyword)] + 1).tolist()

    def final_values(self, terminal: Any) -> dict[int, float]:
        if terminal is None:
            return dict.fromkeys((self.index[self.map.where(GOAL + HOLE)] + 1).tolist(), 0.0)
        if not isinstance(terminal, str):
            terminal = terminal_states(self.states, terminal)
        if not isinstance(terminal, Mapping):
            terminal = dict.fromkeys(terminal, 0)
        return {s: value for name, value in terminal.items() for s in self.labels(name, "terminal")}

    def start(self, start: Any) -> Any:
        if start is None and self.map.where(START).any():
            start = START
        if isinstance(start, str):
            start = {start: 1}
        if not isinstance(start, Mapping):
            return start
        weights: dict[int, float] = {}
        for name, weight in start.items():
            states = self.labels(name, "start")
            for state in states:
                weights[state] = weights.get(state, 0) + probability("start", weight) / len(states)
        return next(iter(weights)) if list(weights.values()) == [1] else weights

    def teleports(self, teleports: Mapping[Any, Any], default: float) -> tuple[Ints, Floats]:
        """Return each state's destination, or −1, and the reward for going there."""
        targets, rewards = np.full(len(self.states), -1), np.zeros(len(self.states))
        for source, entry in teleports.items():
            is_pair = isinstance(entry, tuple | list) and len(entry) == 2
            target, reward = entry if is_pair else (entry, default)
            destinations = self.labels(target, "teleports")
            if len(destinations) > 1:
                second = self.map.place(self.index == destinations[1] - 1)
                raise ModelError(f"{second}: a second {target!r}. A teleport has one destination.")
            sources = np.array(self.labels(source, "teleports")) - 1
            targets[sources] = destinations[0] - 1
            rewards[sources] = real(f"The reward of teleport {source!r}", reward)
        return targets, rewards

    def arrivals(self, start: Any) -> Any:
        """Return the state that a landing on each cell leads to."""
        arrivals = self.index.astype(np.int32)
        if (cliffs := self.map.where(CLIFF)).any():
            if start not in self.states:
                raise ModelError(
                    f"{self.map.place(cliffs)}: a cliff returns the agent to the start, "
                    "so the map needs exactly one S."
                )
            arrivals[cliffs] = self.states.index(start)
        return arrivals.ravel()

    def marks(self) -> dict[int, str]:
        marked = self.is_state & ~self.map.where(FLOOR)
        return dict(
            zip(self.index[marked].tolist(), self.map.symbols[marked].tolist(), strict=True)
        )
