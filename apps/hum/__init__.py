"""Remove 50 or 60 Hz mains hum from EEG, ECG and audio, with the line tracker of `adaptive.cancellers.lines`."""

from adaptive.cancellers.lines.findings import HumFindings

from .canceller import HumCanceller, remove_hum

__all__ = ["HumCanceller", "HumFindings", "remove_hum"]
