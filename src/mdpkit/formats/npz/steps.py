"""`StepModels` in an .npz archive: each step's model under a name of its own."""

from typing import Any

from numpy.typing import NDArray

from mdpkit.formats.npz import mdp
from mdpkit.formats.npz.container import Archive
from mdpkit.models.steps import StepModels

VERSION = 1


class _Step(Archive):
    """The part of an archive that holds one step."""

    def __init__(self, whole: Archive, step: int) -> None:
        self.path, self.members, self._step = whole.path, whole.members, step
        self.header = whole.header["steps"][step]

    def __contains__(self, name: str) -> bool:
        return super().__contains__(f"step_{self._step}_{name}")

    def array(self, name: str, dtype: Any = None, ndim: int | None = None) -> NDArray[Any]:
        return super().array(f"step_{self._step}_{name}", dtype, ndim)


def pack(models: StepModels) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the header and the arrays."""
    headers, arrays = zip(*map(mdp.pack, models), strict=True)
    named = {f"step_{k}_{name}": x for k, own in enumerate(arrays) for name, x in own.items()}
    return {"steps": headers}, named


def unpack(archive: Archive, **options: Any) -> StepModels:
    """Return the models. Options override what is stored."""
    steps = range(len(archive.header["steps"]))
    return StepModels(mdp.unpack(_Step(archive, step), **options) for step in steps)
