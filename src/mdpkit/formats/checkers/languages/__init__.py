"""Models in the PRISM language and in JANI.

Storm parses them (`storm`), and gives a network of automata (`network`). Its expressions become
instructions (`instructions`) for a compiled search of the states (`search`, `exploring`).
"""

from mdpkit.formats.checkers.languages.storm import read

__all__ = ["read"]
