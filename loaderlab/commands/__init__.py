"""The `loaderlab` command."""


class UsageError(Exception):
    """Something that the user can mend. It is shown as one line, without a traceback."""


class Terminated(KeyboardInterrupt):
    """SIGTERM, which needs the same tidying up as Ctrl-C."""
