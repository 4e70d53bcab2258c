"""Turns sound and video files into examples, through FFmpeg."""

import io
import itertools
import math
import re
from collections.abc import Generator, Iterator, Sequence
from typing import IO

import numpy as np

from tfboundary.data import limits, windows
from tfboundary.data.each_file import read_each, sampled
from tfboundary.data.examples import Examples
from tfboundary.data.reading import File, ReadOptions
from tfboundary.data.signals import clips
from tfboundary.data.signals.sound import Sound
from tfboundary.data.spec import InputSpec
from tfboundary.errors import DataError

try:
    import av
    import soxr
except ImportError as error:
    raise DataError("Reading sound needs two libraries: pip install av soxr") from error

_NARROW_HZ, _WIDE_HZ = 8_000, 16_000
_SHORTEST_S, _USUAL_S, _LONGEST_S, _STEP_S = 0.1, 1, 3, 0.25
# FFmpeg also knows playlists, which would have it open other files and addresses.
_FORMATS = "wav,w64,aiff,au,caf,nistsphere,flac,ogg,mp3,aac,amr,mov,matroska,asf,avi"
# These are bare frames: tags may lie between them, and FFmpeg only estimates their duration.
_BARE = ("mp3", "aac", "amr")
_BLOCK_FRAMES = 2**16
# How the files begin whose readers stop at their end, though another has been joined on.
_BEGINNING = re.compile(rb"(?:RIFF|RF64)....WAVE|FORM....AIF|\0\0\0.ftyp|\x1aE\xdf\xa3", re.DOTALL)
# The bytes of sound that a WAV or an MP3 header promises. FFmpeg lowers them to what is there.
_WAV_SIZE = re.compile(rb"data(....)\Z", re.DOTALL)
_MP3_SIZE = re.compile(rb"(?:Xing|Info)\0\0\0[\x03\x07\x0b\x0f]....(....)", re.DOTALL)
# A recorder that writes to a pipe cannot go back to fill in the size, and claims at least this.
_UNKNOWN_BYTES = 0x7FFF0000
_HEADER_BYTES, _OGG_PAGE_BYTES, _TRAILER_BYTES = 2**11, 2**16, 2**22


def read(files: Sequence[File], options: ReadOptions) -> Examples:
    spec = options.spec or _infer_spec(files, options.window)
    rate, length = Sound(spec).rate, spec.shape[0]
    waves = read_each(files, lambda stream: decode(stream, rate)[0], options, "sounds")
    with_pauses = not options.require_labels
    cut = ((f.name, f.label, clips.cut(wave, rate, length, with_pauses)) for f, wave in waves)
    return windows.examples_of(cut, spec)


def _infer_spec(files: Sequence[File], seconds: float | None) -> InputSpec:
    rates, durations = zip(*sampled(files, _rate_and_duration, "sounds"), strict=True)
    if seconds is None and np.median(durations) > _LONGEST_S:
        seconds = _USUAL_S  # Unbroken sounds, of which any second will do.
    elif seconds is None:
        most = math.ceil(np.quantile(durations, 0.9) / _STEP_S) * _STEP_S
        seconds = min(max(most, _USUAL_S), _LONGEST_S)
    elif not _SHORTEST_S <= seconds <= limits.MAX_WINDOW / _WIDE_HZ:
        longest = limits.MAX_WINDOW // _WIDE_HZ
        raise DataError(f"A sound's window is from {_SHORTEST_S} to {longest} s, not {seconds}.")
    # Were only some files to have high notes, the model would tell files apart by that.
    return InputSpec("sound", (round(seconds * min(rates)),), "float32", rate=min(rates))


def _rate_and_duration(stream: IO[bytes]) -> tuple[float, float]:
    wave, rate = decode(stream)
    return rate, max(end - first for first, end in clips.sounds(wave, rate)) / rate


def decode(stream: IO[bytes], rate: float | None = None) -> tuple[np.ndarray, float]:
    """One channel at this rate, or else at the rate that a model of such files would have."""
    if not stream.read(1):
        raise DataError("is empty")
    parts = []
    try:
        for own, blocks in itertools.groupby(_blocks(stream), lambda block: block[0]):
            rate = rate or (_WIDE_HZ if own >= _WIDE_HZ else _NARROW_HZ)
            resampler = soxr.ResampleStream(own, rate, 1)
            parts += [resampler.resample_chunk(samples) for _, samples in blocks]
            parts.append(resampler.resample_chunk(np.zeros(0, np.float32), last=True))
    except av.FFmpegError as error:
        raise DataError("is truncated, damaged, or not a sound file") from error
    if not (rate and sum(map(len, parts))):
        raise DataError("is empty: it has no samples")
    return np.concatenate(parts), rate


def _blocks(stream: IO[bytes]) -> Iterator[tuple[int, np.ndarray]]:
    """Rates and samples. Both rate and channels may change where files were joined."""
    seconds = 0.0
    for (rate, _, _), frames in itertools.groupby(
        _frames(stream), lambda frame: (frame.rate, frame.layout.name, frame.format.name)
    ):
        if not limits.MIN_SOUND_RATE <= rate <= limits.MAX_SOUND_RATE:
            raise DataError(
                f"has a rate of {rate:,} Hz, outside the limits of "
                f"{limits.MIN_SOUND_RATE:,} to {limits.MAX_SOUND_RATE:,}"
            )
        as_floats = av.AudioResampler("flt", frame_size=_BLOCK_FRAMES)
        for frame in itertools.chain(frames, [None]):
            for block in as_floats.resample(frame):
                if (seconds := seconds + block.samples / rate) > limits.MAX_SOUND_SECONDS:
                    minutes = limits.MAX_SOUND_SECONDS // 60
                    raise DataError(f"is longer than the limit of {minutes} minutes")
                yield rate, _one_channel(block.to_ndarray().reshape(block.samples, -1))


def _one_channel(block: np.ndarray) -> np.ndarray:
    """The channels' mean or, if they cancel as opposite wiring makes them, the first loud one."""
    if not np.isfinite(block).all():
        raise DataError("has samples that are NaN or infinite")
    if block.shape[1] == 1:
        return block[:, 0]
    mean, powers = block.mean(axis=1), block.var(axis=0)
    if mean.var() >= powers.sum() / len(powers) ** 2 / 4:  # Unrelated channels give four times it.
        return mean
    return block[:, np.argmax(powers >= powers.max() / 2)].copy()


def _frames(stream: IO[bytes]) -> Iterator[av.AudioFrame]:
    file = _Rest(stream)
    while True:
        end = yield from _frames_of_one(file)
        if not (joined := _BEGINNING.search(file.between(end, end + _TRAILER_BYTES))):
            return
        file = _Rest(stream, file.start + end + joined.start())


def _frames_of_one(file: "_Rest") -> Generator[av.AudioFrame, None, int]:
    """Returns the offset at which the sound ended."""
    options, seconds, first, end = {"format_whitelist": _FORMATS}, 0.0, 0, 0
    with av.open(file, "r", container_options=options, metadata_errors="replace") as container:
        if not container.streams.audio:
            raise DataError("has no sound track")
        track, form = container.streams.audio[0], container.format.name
        for packet in container.demux(track):
            if packet.pos is not None:
                first, end = first or packet.pos, max(end, packet.pos + packet.size)
            try:
                frames = packet.decode()
            except av.InvalidDataError:
                if form in _BARE:
                    continue
                raise
            seconds += sum(frame.samples / frame.rate for frame in frames)
            yield from frames
        # A video may outlast its sound.
        is_stated = form not in _BARE and len(container.streams) == 1
        stated = (container.duration or 0) / av.time_base * is_stated
    if seconds + 0.1 < 0.9 * stated < limits.MAX_SOUND_SECONDS or _lacks_bytes(file, form, first):
        raise DataError("is truncated")
    return end or file.size


def _lacks_bytes(file: "_Rest", form: str, first: int) -> bool:
    """Whether the file ends before it says it does. Its sound starts at `first`."""
    if form == "ogg":
        tail = file.between(file.size - _OGG_PAGE_BYTES, file.size)
        page = tail[tail.rfind(b"OggS\0") :]
        return len(page) < 27 or len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]])
    header, promised = file.between(first - _HEADER_BYTES, first), 0
    if form == "wav" and (size := _WAV_SIZE.search(header)):
        promised = int.from_bytes(size[1], "little")
    elif form == "mp3" and (size := _MP3_SIZE.search(header)):
        promised = int.from_bytes(size[1], "big") - len(header)  # It counts the header's frame.
    return 1.01 * (file.size - first) < promised < _UNKNOWN_BYTES


class _Rest:
    """A stream from `start` on, as a file of its own."""

    def __init__(self, stream: IO[bytes], start: int = 0) -> None:
        self._stream, self.start, self.read = stream, start, stream.read
        self.size = stream.seek(0, io.SEEK_END) - start
        self.seek(0)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        offset += (0, self.tell(), self.size)[whence]
        return self._stream.seek(self.start + min(max(offset, 0), self.size)) - self.start

    def tell(self) -> int:
        return self._stream.tell() - self.start

    def between(self, first: int, end: int) -> bytes:
        return self.read(end - self.seek(first))
