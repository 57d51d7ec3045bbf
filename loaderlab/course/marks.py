"""How the commands recognise the files that they wrote themselves."""

from pathlib import Path

EXECUTED = "loaderlab_executed"  # in the metadata of a notebook that `run` wrote
SIGNATURE = '<meta name="generator" content="loaderlab">'  # in a page that may be replaced
COURSE_COPY = "course-copy"  # the folder that the executed notebooks link into


def is_someone_elses(page: Path) -> bool:
    """Whether a file of that name exists and is not a page of ours.

    Example: `if is_someone_elses(Path("report.html")): ...`.
    """
    return page.exists() and SIGNATURE.encode() not in page.read_bytes()[:500]
