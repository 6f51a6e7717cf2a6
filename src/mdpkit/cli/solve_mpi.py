"""``mpiexec -n 4 mdpkit solve MODEL --mpi``."""

from contextlib import nullcontext
from typing import Any

import click

import mdpkit as mk
from mdpkit.cli.answers import check_table
from mdpkit.cli.source import Source
from mdpkit.errors import Error, import_extra
from mdpkit.runtime import progress
from mdpkit.runtime.ranks import Ranks


def _world() -> Any:
    try:
        return import_extra("mpi4py.MPI", "mpi").COMM_WORLD
    except (ImportError, RuntimeError) as error:
        raise Error(
            f"mpi4py finds no MPI library. `pip install mpich` gives one.\n{error}"
        ) from None


def solve_together(source: Source, settings: dict[str, Any], output: str | None) -> Any:
    """Return the solution on rank 0. Only that rank speaks: the others end here, in silence."""
    ranks = Ranks(_world())
    try:
        with progress.listening(None) if ranks.rank else nullcontext(), ranks.together():
            check_table(output)
            mdp = source.as_mdp(source.load(comm=ranks.comm))
            solution = mk.solve(mdp, comm=ranks.comm, **settings)
    except (Exception, KeyboardInterrupt) as error:
        if ranks.rank:
            raise click.exceptions.Exit(2 if isinstance(error, Exception) else 130) from None
        raise
    if ranks.rank:
        raise click.exceptions.Exit(0)
    return solution
