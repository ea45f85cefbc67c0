"""Sparing the decoder the pictures that no tick takes.

Its deblocking is never skipped: the error grows from picture to picture, and ruins a small mouth.
"""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, repeat

import av

from lipwise.frames import VIDEO_RATE
from lipwise.media.container import Clock, Packet

_REACH = 16  # packets on either side, among which a picture's neighbours in time are stored
_PROGRESSIVE = 1  # FFmpeg's field order; the greater ones are interlaced


def nearest_tick(time: float) -> tuple[int, float]:
    """And how far from it the time is, in ticks."""
    tick = math.floor(time * VIDEO_RATE + 0.5)
    return tick, abs(time * VIDEO_RATE - tick)


def thinned(coded: Iterable[Packet], stream: av.VideoStream, clock: Clock) -> Iterator[Packet]:
    """The same packets. Before each, the decoder is told whether its picture is wanted.

    It still decodes one that others are predicted from, so those that are wanted do not change.
    """
    may_skip, unit = _rule(stream), float(stream.time_base or 0)
    if not may_skip:
        yield from coded
        return
    waiting, stamps = deque[Packet](), deque[int](maxlen=2 * _REACH)
    for coming in chain(coded, repeat(None, _REACH)):
        if coming is not None:
            waiting.append(coming)
            if coming.pts is not None and not coming.is_discard:
                stamps.append(coming.pts)
        if len(waiting) > (0 if coming is None else _REACH):
            packet, spare = waiting.popleft(), False
            if clock.origin is not None and packet.pts is not None:
                times = [stamp * unit - clock.origin for stamp in stamps]
                spare = _is_outdone(packet.pts * unit - clock.origin, times) and may_skip(packet)
            stream.codec_context.skip_frame = "NONREF" if spare else "DEFAULT"
            yield packet


def _is_outdone(time: float, times: list[float]) -> bool:
    """Whether another picture is nearer to its tick. The last is kept, since it marks the end."""
    tick, distance = nearest_tick(time)
    return time < max(times, default=0) and any(
        other == tick and away < distance - 1e-6 for other, away in map(nearest_tick, times)
    )


def _rule(stream: av.VideoStream) -> Callable[[Packet], bool] | None:
    """Which packets the decoder can be trusted to skip; None if it cannot be, or need not."""
    name, header = stream.codec_context.name, stream.codec_context.extradata or b""
    if (stream.guessed_rate or 0) <= VIDEO_RATE or not header.startswith(b"\x01"):
        return None  # only with the header of MP4 and Matroska is a packet surely a whole picture
    if stream.codec_context.field_order > _PROGRESSIVE:
        return None  # and even there it may be one field
    if name == "h264":
        return lambda packet: True
    if name != "hevc" or len(header) < 23:
        return None
    # FFmpeg takes a picture that its own temporal layer does not need for one that none needs.
    layers, width = header[21] >> 3 & 7, (header[21] & 3) + 1
    return lambda packet: _temporal_layer(memoryview(packet), width) == layers


def _temporal_layer(packet: memoryview, width: int) -> int | None:
    """Of an HEVC picture, from 1. Each unit in the packet follows its length in `width` bytes."""
    while len(packet) >= width + 2:
        if packet[width] >> 1 < 32:  # a slice
            return packet[width + 1] & 7
        packet = packet[width + int.from_bytes(packet[:width]) :]
    return None
