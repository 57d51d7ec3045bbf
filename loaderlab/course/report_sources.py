"""The end of a report: the machines and the files that it was made from."""

from typing import NamedTuple

from ..display import units
from . import report_words as words
from .machines import Machine
from .report_contents import Contents
from .results import Run

HARDWARE = {
    "cpu": "{}",
    "cores": "{} cores",
    "memory_gb": "{} GB",
    "system": "{}",
    "python": "Python {}",
}


class RunFile(NamedTuple):
    name: str
    description: str


class Source(NamedTuple):
    name: str
    hardware: str
    has_libraries: bool
    libraries: list[str]
    files: list[RunFile]


class Sources(NamedTuple):
    own_images: str
    machines: list[Source]
    ignored: list[str]
    ignored_counted: str


def _use(run: Run, machine: Machine) -> str:
    used, total = len(machine.lessons_used(run)), len(run.lessons)
    if used == total:
        return units.counted(total, "lesson")
    if used:
        return f"{used} of {total} lessons used, the rest replaced"
    return "replaced by a newer run"


def _run_file(run: Run, machine: Machine, several: bool) -> RunFile:
    parts = [run.date or "no date", _use(run, machine) + words.with_own(run.own_images, several)]
    if run.given_label and run.given_label != machine.label:
        parts.append(f'labelled "{run.given_label}"')
    return RunFile(run.file, "; ".join(parts))


def _libraries(versions: object) -> list[str]:
    if not isinstance(versions, dict):  # the schema allows anything here
        return []
    return [f"{name} {versions[name]}" for name in sorted(versions, key=str.lower)]


def _source(machine: Machine, several: bool) -> Source:
    facts = machine.runs[0].machine
    hardware = [form.format(facts[key]) for key, form in HARDWARE.items() if facts.get(key)]
    return Source(
        name=machine.name,
        hardware=", ".join(hardware),
        has_libraries=isinstance(facts.get("libraries"), dict),
        libraries=_libraries(facts.get("libraries")),
        files=[_run_file(run, machine, several) for run in machine.runs],
    )


def sources(contents: Contents) -> Sources:
    return Sources(
        own_images=words.own_images(contents.several),
        machines=[_source(machine, contents.several) for machine in contents.machines],
        ignored=contents.found.ignored,
        ignored_counted=units.counted(len(contents.found.ignored), "other file"),
    )
