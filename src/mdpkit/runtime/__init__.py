"""What any program needs: threads, files, progress, ranks. Nothing here knows of MDPs."""

from mdpkit.runtime.threads import get_threads, set_threads

__all__ = ["get_threads", "set_threads"]
