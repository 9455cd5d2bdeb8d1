"""Which of a lab's channels are signals, by MNE's names for their types."""

from collections.abc import Sequence

from ..markers import is_bookkeeping

VOLTAGES = ("eeg", "eog", "ecg", "emg", "seeg", "ecog", "dbs", "bio")
_SIGNALS = (*VOLTAGES, "csd", "mag", "grad", "ref_meg")


def signal_channels(names: Sequence[str], kinds: Sequence[str]) -> list[int]:
    """Electrodes and magnetometers or, where there are none, all but the triggers."""
    columns = [n for n, name in enumerate(names) if kinds[n] != "stim" and not is_bookkeeping(name)]
    return [n for n in columns if kinds[n] in _SIGNALS] or columns


def stream_kind(channel_type: str | None, stream_type: str) -> str:
    """The type of a channel of Lab Streaming Layer, which is its stream's unless it has its own."""
    kind = (channel_type or stream_type).lower()
    kind = {"ekg": "ecg", "exg": "bio", "ieeg": "seeg", "lfp": "seeg", "veog": "eog", "heog": "eog"}.get(kind, kind)
    return kind if kind in VOLTAGES else "stim" if is_bookkeeping(kind) or kind == "trg" else "misc"
