"""diagnose: where a loader's time goes, what to try, and whether the job waits for its data."""

from .loop import diagnose

__all__ = ["diagnose"]
