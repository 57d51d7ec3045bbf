"""How each of the lessons' experiments is timed and judged, from notebooks/experiments.toml."""

from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

from loaderlab.course.locations import NOTEBOOKS


@cache
def entries() -> dict[str, Any]:
    """The whole file, by lesson and id. Example: `entries()["16_video"]["interval"]`."""
    import tomllib  # on demand: the library's tests import `helpers` on Python 3.10, which lacks it

    return tomllib.loads((NOTEBOOKS / "experiments.toml").read_text(encoding="utf-8"))


class Settings(NamedTuple):
    """The top of experiments.toml describes these."""

    budget: float | None = None
    reported: Mapping[str, float | str] = {}
    at_least: Mapping[str, float] = {}
    quick_values: list[Any] | None = None


def settings(lesson: str, id: str) -> Settings:
    """An id such as "size/100" has the settings of "size". One with no entry has the defaults."""
    return Settings(**entries().get(lesson, {}).get(id.partition("/")[0], {}))
