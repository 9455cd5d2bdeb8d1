"""How a stream is cut up at each sample rate, within the latency allowed."""

from typing import NamedTuple

from adaptive.dsp.partitioned import MIN_BLOCK

FRAME_SECONDS = 0.032  # which is also the limit on latency
_WIDEBAND_RATE = 16000  # Hz. Sound cards run faster, and there
_PLAYBACK_SECONDS = 0.004  # of that limit are left for the buffer before a speaker


class Framing(NamedTuple):
    """Lengths in samples."""

    block: int  # of the canceller: a power of two, up to a quarter of a frame
    hop: int  # between frames: whole blocks, about half a frame
    overlap: int  # between the outputs of two frames

    @property
    def latency(self) -> int:
        """The wait for a hop to fill, and for the next frame to overlap it."""
        return self.hop - 1 + self.overlap


def frame_length(rate: float) -> int:
    """In samples."""
    return int(FRAME_SECONDS * rate)


def framing_for(rate: float) -> Framing:
    """The longest overlap that fits."""
    length = frame_length(rate)
    block = max(MIN_BLOCK, 1 << (length // 4).bit_length() - 1)
    hop = block * round(length / 2 / block)
    spare = round(_PLAYBACK_SECONDS * rate) if rate > _WIDEBAND_RATE else 0
    return Framing(block, hop, min(hop, length - hop - spare))
