"""Any streaming application on a sound card."""

from .probe import Recorder, probe
from .stream import Live, Status

__all__ = ["Live", "Recorder", "Status", "probe"]
