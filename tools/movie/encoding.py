"""Writes frames as MP4 or GIF. An earlier file is replaced only by a whole new one."""

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import PIL.Image

from rt_sim.core.errors import InputError
from rt_sim.core.files import drafted

Frames = Iterator[PIL.Image.Image]


def write_movie(path: Path, frames: Frames, size: tuple[int, int], rate: int) -> None:
    write = _write_gif if path.suffix.lower() == ".gif" else _write_mp4
    try:
        with drafted(path) as draft:
            draft.touch()
            write(draft, frames, size, rate)
    except (OSError, av.FFmpegError) as error:
        message = f"cannot write the movie: {error.strerror}; choose another --out"
        raise InputError(message, file=path) from None


def _write_mp4(path: Path, frames: Frames, size: tuple[int, int], rate: int) -> None:
    with av.open(str(path), "w", "mp4", options={"movflags": "faststart"}) as container:
        stream = container.add_stream("h264", Fraction(rate), {"crf": "20", "preset": "veryfast"})
        (stream.width, stream.height), stream.pix_fmt = size, "yuv420p"
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.asarray(frame), "rgb24")))
        container.mux(stream.encode())


def _write_gif(path: Path, frames: Frames, size: tuple[int, int], rate: int) -> None:
    paletted = (frame.quantize(method=PIL.Image.Quantize.FASTOCTREE) for frame in frames)
    first = next(paletted)
    first.save(path, "GIF", save_all=True, append_images=paletted, duration=1000 // rate, loop=0)
