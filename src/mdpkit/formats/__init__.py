"""Reading and writing models and results."""

from mdpkit.formats.gymnasium.reader import from_gymnasium
from mdpkit.formats.gymnasium.writer import to_gymnasium
from mdpkit.formats.npz.streaming import ModelWriter
from mdpkit.formats.tables.policies import load_policy

__all__ = ["ModelWriter", "from_gymnasium", "load_policy", "to_gymnasium"]
