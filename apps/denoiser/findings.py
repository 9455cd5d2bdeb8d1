"""What a denoiser reports."""

from dataclasses import dataclass
from typing import Literal

ReferenceUse = Literal["cancelling", "holds the voice", "too late", "unrelated"]


@dataclass(frozen=True)
class DenoiseFindings:
    """Of several channels: the joint reduction, all tones, and the reference as the best-served channel finds it."""

    noise_reduction_db: float  # an estimate of how far the SNR has risen, over the stream so far
    mains: int | None  # 50 or 60, if hum was found
    tones: tuple[float, ...]  # the other fundamentals that are being cancelled now, in Hz
    reference_use: ReferenceUse | None  # None without one. It is used only while "cancelling"
    reference_lead_ms: float | None  # by which it hears the noise first, once that is clear; negative if late
