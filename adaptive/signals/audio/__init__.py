"""Audio files and pipes, and the sound of videos.

opening                  picks a reader: `reader` (libsndfile), `pipe` or `media_reader` (FFmpeg); each is a `Sound`
chunks, ogg, mpeg, flac  walk a container, to find its whole length and its metadata: a `Layout`
writer                   picks an encoding, and writes through `wav`, libsndfile or `media_writer`
"""

from .formats import format_of
from .opening import open_sound
from .sound import Sound
from .writer import write_audio

__all__ = ["Sound", "format_of", "open_sound", "write_audio"]
