"""The microphone of a call, without echo, hum or noise.

`VoiceProcessor` serves programs that play the far end themselves. `VoiceCleaner` is the chain inside it, for a far end
that comes in step with the microphone.
"""

from .cleaner import VoiceCleaner, VoiceFindings
from .processor import VoiceProcessor

__all__ = ["VoiceCleaner", "VoiceFindings", "VoiceProcessor"]
