"""`neohil movie`: a run as an MP4 or a GIF."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rt_sim.core.errors import InputError
from tools.cli import output

if TYPE_CHECKING:
    from PIL.Image import Image

_DEFAULTS = {".mp4": ("1280x720", 25), ".gif": ("640x360", 10)}
_GIF_RATES = (1, 2, 4, 5, 10, 20, 25, 50)
"""A GIF counts in hundredths of a second."""
_MOST_GIF_PIXELS = 10**9
"""Its frames are all held in memory."""


def movie(
    run: output.RunName,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="An .mp4 or a .gif; by default movie.mp4 by the log."),
    ] = None,
    view: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="world (the default), body_fixed, or a vehicle to chase."
        ),
    ] = None,
    keyframes: Annotated[
        str | None, typer.Option(metavar="FILE", help="A TOML file of viewpoints, in its place.")
    ] = None,
    start: Annotated[str | None, typer.Option(metavar="T", help="In the run's time.")] = None,
    end: Annotated[str | None, typer.Option(metavar="T", help="In the run's time.")] = None,
    length: Annotated[str, typer.Option(metavar="T", help="How long the movie lasts.")] = "20s",
    size: Annotated[
        str | None, typer.Option(metavar="WxH", help="1280x720; for a GIF, 640x360.")
    ] = None,
    fps: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=120, help="25; for a GIF, 10.")
    ] = None,
    overwrite: output.Overwrite = False,
    json: output.Json = False,
) -> None:
    """Write a movie of a run, through the cameras' renderer."""
    path = out or output.folder_of(run) / "movie.mp4"
    if (kind := path.suffix.lower()) not in _DEFAULTS:
        raise InputError("a movie's name ends in .mp4 or .gif", file=path)
    if view and keyframes:
        raise InputError("give --view or --keyframes, but not both")
    pixels, rate = _read_size(size or _DEFAULTS[kind][0]), fps or _DEFAULTS[kind][1]
    count = round(output.quantity(length, "s", "--length") * rate)
    _check_frames(kind, pixels, rate, count)
    output.refuse_to_replace([path], overwrite)

    from rt_sim.runtime.interrupts import Interrupts
    from rt_sim.training.archive import Archive
    from tools.cli.progress import Progress
    from tools.movie.encoding import write_movie
    from tools.movie.painter import Painter
    from tools.movie.viewpoints import Director, keyframe_named, read_keyframes
    from tools.stage import Stage

    with Interrupts(), Archive(run) as archive, Progress() as progress:
        began, ended, stage = archive.log.start_time, archive.now, Stage(archive)
        first = began if start is None else output.quantity(start, "s", "--start")
        last = ended if end is None else output.quantity(end, "s", "--end")
        if not began <= first < last <= ended or (opening := stage.moment(first)) is None:
            message = f"this log shows vehicles from {began:g} s to {ended:g} s"
            raise InputError(f"{message}; --start and --end must lie within, in order", file=run)
        keys = read_keyframes(keyframes, stage) if keyframes else None
        director = Director(
            keys or [keyframe_named(view or "world", stage, opening)], stage, opening
        )
        speed = (last - first) * rate / (count - 1)
        painter = Painter(stage, pixels, f"{archive.log.attributes['name']}   {speed:.3g}x")

        def frames() -> Iterator[Image]:
            for index in range(count):
                progress.preparing(f"Drawing frame {index + 1} of {count}")
                moment = stage.moment(first + (last - first) * index / (count - 1)) or opening
                yield painter.frame(moment, director.viewpoint(moment))

        write_movie(path, frames(), pixels, rate)
    if json:
        output.print_json({"movie": path.absolute(), "frames": count, "fps": rate, "speed": speed})
    else:
        output.say(f"Movie: {path} ({count} frames, {output.speed_text(speed)})")


def _read_size(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"\s*(\d{2,4})\s*[x×X]\s*(\d{2,4})\s*", text)
    if not found or any(int(side) % 2 or not 16 <= int(side) <= 4096 for side in found.groups()):
        raise InputError("expected two even numbers from 16 to 4096, as 1280x720", file="--size")
    return int(found[1]), int(found[2])


def _check_frames(kind: str, size: tuple[int, int], rate: int, count: int) -> None:
    if count < 2:
        raise InputError("is too short for two frames", file="--length")
    if kind == ".gif" and rate not in _GIF_RATES:
        raise InputError(f"for a GIF, choose from {', '.join(map(str, _GIF_RATES))}", file="--fps")
    if kind == ".gif" and count * size[0] * size[1] > _MOST_GIF_PIXELS:
        raise InputError("is too long for a GIF of this size; write an .mp4", file="--length")
