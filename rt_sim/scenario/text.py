"""Words in a scenario: text that knows which folder it came from, and the nearest right name."""

import difflib
import os
from collections.abc import Iterable
from pathlib import Path


class Text(str):
    """A string from a file. If it turns out to be a path, it is relative to `folder`."""

    folder: Path


def text_in(folder: Path, words: str) -> Text:
    text = Text(words)
    text.folder = folder
    return text


def folder_of(value: object) -> Path:
    """The folder of the file that gave a value, as seen by a validator that runs before others."""
    return value.folder if isinstance(value, Text) else Path.cwd()


def path_from(value: str | Path, folder: Path | None = None) -> Path:
    """An absolute path. Backslashes count as slashes, unless a file really has such a name."""
    if any(ord(character) < 32 for character in str(value)):
        raise ValueError(
            f"the path {str(value)!r} holds a control character: between double quotes a "
            "backslash is an escape, so write / in its place, or use single quotes"
        )
    folder = folder or folder_of(value)
    path, with_slashes = (
        folder / os.path.expanduser(text)  # noqa: PTH111 (Path's raises for an unknown user)
        for text in (str(value), str(value).replace("\\", "/"))
    )
    if path != with_slashes and not os.path.lexists(path):
        path = with_slashes
    real = os.path.realpath(path)
    # A shell's <(...) is a link to a pipe, which has no path of its own.
    return path if os.path.exists(path) and not os.path.exists(real) else Path(real)  # noqa: PTH110


def did_you_mean(word: str, choices: Iterable[str], otherwise: str | None = None) -> str:
    """The end of a message about a wrong name: the nearest right one, or else all of them."""
    by_lower = {choice.lower(): choice for choice in choices}
    word = str(word).lower()
    near = difflib.get_close_matches(word, by_lower, n=1, cutoff=0.7)
    near = near or [c for c in by_lower if min(len(c), len(word)) > 3 and (word in c or c in word)]
    if near:
        return f'did you mean "{by_lower[near[0]]}"?'
    if otherwise is not None:
        return otherwise
    return f"choose from {', '.join(by_lower.values())}" if by_lower else "there are none"
