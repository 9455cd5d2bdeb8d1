"""Any streaming application on a sound card."""

from .probe import Recorder, probe, sweep
from .stream import Live, Status

__all__ = ["Live", "Recorder", "Status", "probe", "sweep"]
