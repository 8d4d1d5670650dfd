"""The errors that reach a user as a message and an exit status, never as a traceback."""

from pathlib import Path


class NeohilError(Exception):
    """The base of every error that is a message for the user."""

    exit_status = 3


class InputError(NeohilError):
    """Bad input. The message says what is wrong and how to cure it."""

    exit_status = 2

    def __init__(self, message: str, *, file: str | Path | None = None, key: str | None = None):
        super().__init__(message)
        self.message = message
        self.file = file
        self.key = key

    def __str__(self) -> str:
        return ": ".join(str(part) for part in (self.file, self.key, self.message) if part)


class RunError(NeohilError):
    """The run was cut short: a lost link, the overrun limit, a state that is not finite."""
