"""Echo cancelling: `EchoCanceller` on a stream, `cancel_echo` on arrays, and `find_offset` to align two files."""

from .analyser import EchoAnalyser
from .canceller import EchoCanceller, EchoFindings, cancel_echo
from .offset import find_offset

__all__ = ["EchoAnalyser", "EchoCanceller", "EchoFindings", "cancel_echo", "find_offset"]
