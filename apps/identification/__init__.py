"""System identification: the impulse response between an input and an output."""

from .acoustics import Octave
from .identifier import Identifier, identify
from .result import FrequencyResponse, Identification

__all__ = ["FrequencyResponse", "Identification", "Identifier", "Octave", "identify"]
