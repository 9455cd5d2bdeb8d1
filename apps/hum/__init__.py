"""Remove 50 or 60 Hz mains hum from EEG, ECG and audio.

canceller            `HumCanceller` and `remove_hum`
causal, offline      when to look for the mains, and what to track, in a stream and in stretches
search               is there a comb of lines near 50 or 60 Hz?
comb                 one fundamental with its harmonics: the state of the kernels below
tracking, smoothing  the causal canceller, and its forward and backward form
  residual           at every sample: subtract
  measurement        at every block: each line's amplitude, and how noisy that is
  discriminator      all the lines vote on the phase
  phase, amplitude   banks of Kalman filters follow them
  gate, meter        which lines are really there, and how large
  oscillator         the harmonics over one block
"""

from .canceller import HumCanceller, remove_hum
from .findings import HumFindings

__all__ = ["HumCanceller", "HumFindings", "remove_hum"]
