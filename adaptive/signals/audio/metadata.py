"""What an audio file holds beside its samples, carried from an input to its cleaned copy."""

import contextlib

import soundfile

# libsndfile's commands, which soundfile does not wrap.
_GET_BROADCAST, _SET_BROADCAST, _GET_SPEAKERS, _SET_SPEAKERS = 0x10F0, 0x10F1, 0x1100, 0x1101
_BROADCAST_BYTES = 16000  # near the most that it takes
_SPEAKER_BYTES = 4


class Metadata:
    """The tags, each channel's loudspeaker, and the Broadcast Wave chunk, whose timecode syncs sound to picture."""

    def __init__(self, file: soundfile.SoundFile) -> None:
        self._tags: dict[str, str] = file.copy_metadata()
        self._speakers, self._broadcast = bytearray(_SPEAKER_BYTES * file.channels), bytearray(_BROADCAST_BYTES)
        for command, value in (_GET_SPEAKERS, self._speakers), (_GET_BROADCAST, self._broadcast):
            if not _exchange(file, command, value):
                value.clear()

    def write(self, file: soundfile.SoundFile) -> None:
        """Give a new file as much of it as its format holds."""
        for name, text in self._tags.items():
            with contextlib.suppress(soundfile.LibsndfileError):
                setattr(file, name, text)
        if len(self._speakers) == _SPEAKER_BYTES * file.channels:
            _exchange(file, _SET_SPEAKERS, self._speakers)
        if self._broadcast:
            _exchange(file, _SET_BROADCAST, self._broadcast)


def _exchange(file: soundfile.SoundFile, command: int, value: bytearray) -> bool:
    return bool(soundfile._snd.sf_command(file._file, command, soundfile._ffi.from_buffer(value), len(value)))
