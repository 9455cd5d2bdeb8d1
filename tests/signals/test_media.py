"""Videos and .m4a."""

import importlib.util

import av
import numpy as np
import pytest

from adaptive import AdaptiveError
from adaptive.signals import open_signal, write_copy
from tests.signals.ffmpeg import encode

RATE = 48000
TIMES = np.arange(2 * RATE) / RATE
BEEPS = (0.5 * np.sin(2 * np.pi * 1000 * TIMES) * (abs(TIMES % 1 - 0.5) < 0.05))[:, None]  # at 0.5 and 1.5 s


def halved(source, target):
    signal = open_signal(source)
    write_copy(target, [(signal, (block / 2 for block in signal.blocks()))])


def played(path):
    """The packets of the film with their times, and the time and energy of each beep, all from the first picture."""
    with av.open(str(path)) as file:
        film = [(packet.pts * packet.time_base, bytes(packet)) for packet in file.demux() if _is_picture(packet)]
    zero, mono = min(film)[0] if film else 0, av.AudioResampler("flt", "mono")
    with av.open(str(path)) as file:
        frames = [(frame.time, mono.resample(frame)[0].to_ndarray()[0]) for frame in file.decode(audio=0)]
    times = np.concatenate([time - float(zero) + np.arange(len(x)) / RATE for time, x in frames])
    power = np.concatenate([x**2 for _, x in frames])
    halves = times < times[0] + 1, times >= times[0] + 1
    beeps = [np.average(times[half], weights=power[half]) for half in halves]
    return [(round(float(time - zero), 3), data) for time, data in film], beeps, power.sum()


def _is_picture(packet):
    return packet.stream.type == "video" and packet.size


@pytest.mark.parametrize(
    ("names", "codec", "settings"),
    [
        ("a.m4a b.m4a", "aac", {}),
        ("a.m4a b.m4a", "alac", {}),
        ("a.aac b.aac", "aac", {}),
        ("a.mp2 b.mp2", "mp2", {}),
        ("a.mp4 b.mp4", "aac", {"video": "libx264"}),
        ("a.mp4 b.mkv", "aac", {"video": "libx264", "start": 0.3}),
        ("a.mov b.mov", "pcm_s24le", {"video": "mpeg4", "start": 0.3}),
        ("12:30.mkv b.mp4", "flac", {"video": "libx264"}),
        ("a.mkv b.mkv", "ac3", {"video": "mpeg4", "jumps": [(RATE, 0.07)]}),
        ("a.webm b.webm", "libopus", {"video": "libvpx-vp9", "jumps": [(RATE, 0.4)]}),
    ],
)
def test_the_film_is_untouched_and_the_new_sound_is_in_sync(tmp_path, names, codec, settings):
    source, target = (tmp_path / name for name in names.split())
    encode(source, BEEPS, RATE, codec, **settings)
    halved(source, target)
    (film, beeps, energy), (new_film, new_beeps, new_energy) = played(source), played(target)
    assert new_film == film
    assert len(film) == 20 * ("video" in settings)
    np.testing.assert_allclose(new_beeps, beeps, atol=0.002)
    assert new_energy == pytest.approx(energy / 4, rel=0.05)


def test_lossless_sound_is_read_exactly_and_a_gap_as_silence(tmp_path):
    sound = np.round(BEEPS * 2**15) / 2**15
    encode(tmp_path / "a.m4a", sound, RATE, "alac")
    np.testing.assert_array_equal(open_signal(tmp_path / "a.m4a").read(), sound)
    encode(tmp_path / "a.mkv", sound, RATE, "flac", jumps=[(RATE, 0.5)])
    assert len(open_signal(tmp_path / "a.mkv").read()) == pytest.approx(2.5 * RATE, abs=0.002 * RATE)


@pytest.mark.parametrize(("name", "options"), [("a.mp4", {}), ("a.mp4", {"movflags": "faststart"}), ("a.mkv", {})])
def test_a_truncated_video_is_refused(tmp_path, name, options):
    encode(path := tmp_path / name, BEEPS, RATE, "aac", video="mpeg4", options=options)
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(AdaptiveError, match="truncated"):
        open_signal(path).read()


@pytest.mark.parametrize("options", [{}, {"live": "1"}])
def test_a_hole_in_a_webm_is_refused(tmp_path, options):
    encode(path := tmp_path / "a.webm", BEEPS, RATE, "libopus", options=options)
    assert len(open_signal(path).read()) >= len(BEEPS)
    data = path.read_bytes()
    path.write_bytes(data[: len(data) // 2] + bytes(1024) + data[len(data) // 2 + 1024 :])
    with pytest.raises(AdaptiveError, match="damaged"):
        open_signal(path).read()


def test_a_film_is_left_out_only_where_the_name_asks_for_sound(tmp_path):
    encode(tmp_path / "a.mp4", BEEPS, RATE, "aac", video="libx264")
    with pytest.raises(AdaptiveError, match="cannot hold the video"):
        halved(tmp_path / "a.mp4", tmp_path / "b.webm")
    halved(tmp_path / "a.mp4", tmp_path / "b.m4a")
    assert played(tmp_path / "b.m4a")[0] == []
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.mp4", "b.m4a"]


def test_without_pyav_the_message_says_what_to_install(tmp_path, monkeypatch):
    encode(tmp_path / "a.m4a", BEEPS, RATE, "aac")
    encode(tmp_path / "a.mp2", BEEPS, RATE, "mp2")
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    for source, target in ("a.m4a", "b.wav"), ("a.mp2", "b.mp4"):
        with pytest.raises(AdaptiveError, match=r"(m4a|mp4) needs PyAV.*`media`"):
            halved(tmp_path / source, tmp_path / target)
