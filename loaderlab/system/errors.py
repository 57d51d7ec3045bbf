"""The errors that a command shows as one line, without a traceback."""


class UsageError(Exception):
    """Something that the user can fix."""


class Terminated(KeyboardInterrupt):
    """SIGTERM, which needs the same clean-up as Ctrl-C."""
