"""FFmpeg, through PyAV, as an independent writer and reader."""

from fractions import Fraction

import av
import numpy as np


def encode(path, sound, rate, codec, *, video=None, start=0, jumps=(), options=None, **settings):
    """Sound from `start` seconds on, whose time stamps jump at each (frame, seconds), and perhaps a film."""
    with av.open(str(path), "w", container_options=options) as file:
        film = video and file.add_stream(video, 10, width=32, height=32)
        track = file.add_stream(codec, rate, layout=f"{sound.shape[1]}c", **settings)
        packets = []
        for first in range(0, len(sound), 8192):
            piece = np.float32(sound[first : first + 8192]).reshape(1, -1)
            frame = av.AudioFrame.from_ndarray(piece, "flt", track.codec_context.layout)
            frame.sample_rate, frame.time_base, frame.pts = rate, Fraction(1, rate), first
            packets += track.encode(frame)
        packets += track.encode(None)
        for packet in packets:
            late = start + sum(seconds for place, seconds in jumps if packet.pts >= place)
            packet.pts = packet.dts = packet.pts + round(late * rate)
        for shade in range(10 * len(sound) // rate if film else 0):
            packets += film.encode(av.VideoFrame.from_ndarray(np.full((32, 32, 3), 9 * shade, np.uint8), "rgb24"))
        packets += film.encode(None) if film else []
        file.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))


def decode(path):
    """[frames, channels] of a lossy format."""
    with av.open(str(path)) as file:
        packed = av.AudioResampler("flt")
        frames = [each for frame in file.decode(audio=0) for each in packed.resample(frame)]
        return np.concatenate([frame.to_ndarray().reshape(frame.samples, -1) for frame in frames])
