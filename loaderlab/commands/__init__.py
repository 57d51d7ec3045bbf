"""The `loaderlab` command."""


class UsageError(Exception):
    """Something that the user can mend. It is shown as one line, without a traceback."""
