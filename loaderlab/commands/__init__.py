"""The `loaderlab` command."""


class UsageError(Exception):
    """Something that the user can fix. It is shown as one line, without a traceback."""


class Terminated(KeyboardInterrupt):
    """SIGTERM, which needs the same clean-up as Ctrl-C."""
