"""One way in and out for signals: audio, tables, .npy, EDF and labs' formats, in blocks of [frames, channels].

signal = open_signal("data.csv:voltage")      # signal.rate, signal.names, signal.blocks(), signal.read()
write_copy(Path("clean.csv"), [(signal, cleaned_blocks)])
"""

from .inputs import Signal, open_signal, side_by_side
from .outputs import require_writable, write_copy, write_signal

__all__ = ["Signal", "open_signal", "require_writable", "side_by_side", "write_copy", "write_signal"]
