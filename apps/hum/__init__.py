"""Remove 50 or 60 Hz mains hum from EEG, ECG and audio, with the line tracker of `adaptive.cancellers.lines`.

canceller  `HumCanceller` and `remove_hum`
offline    a long recording with hindsight, stretch by stretch
widrow     a filter of the user's choice, on the tracker's sines and cosines
"""

from adaptive.cancellers.lines.findings import HumFindings

from .canceller import HumCanceller, remove_hum

__all__ = ["HumCanceller", "HumFindings", "remove_hum"]
