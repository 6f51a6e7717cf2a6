"""A small decision table, and a way to compare models whatever their order."""

from pathlib import Path

FIXTURES = Path(__file__).parents[1] / "fixtures"
MACHINE = (FIXTURES / "machine.csv").read_text()
MACHINE_ROWS = [
    ("good", "run", "good", 0.7, 1250.5),
    ("good", "run", "worn", 0.3, 1000),
    ("good", "repair", "good", 1, -200.25),
    ("worn", "run", "worn", 0.625, 600),
    ("worn", "run", "broken", 0.375, -1500),
    ("worn", "repair", "good", 0.9, -400),
    ("worn", "repair", "worn", 0.1, -400),
    ("broken", "replace", "good", 1, -3000),
    ("broken", "scrap", "sold", 1, 150.75),
]
HEADINGS = ["state", "action", "next_state", "probability", "reward"]
HEAD = ",".join(HEADINGS)


def rows_of(mdp):
    """Return a model as (state, action, next state, probability, reward) rows."""
    return [
        (state, action, *outcome)
        for state in mdp.states
        for action in mdp.actions(state)
        for outcome in mdp.outcomes(state, action)
    ]
