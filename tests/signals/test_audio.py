import struct

import numpy as np
import pytest
import soundfile

from adaptive import AdaptiveError
from adaptive.signals import inputs, open_signal, side_by_side, write_copy, write_signal
from adaptive.signals.audio import reader, writer
from tests.scenes import db, noise

SOUND = 0.1 * noise(np.random.default_rng(0), (30000, 2))


def copied(source, target, change=lambda block: block):
    signal = open_signal(source)
    return write_copy(target, [(signal, map(change, signal.blocks()))])


@pytest.mark.parametrize(
    ("name", "container", "subtype"),
    [
        *(("a.wav", "WAV", subtype) for subtype in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW")),
        ("a.WAV", "WAVEX", "PCM_24"),
        ("a.flac", "FLAC", "PCM_24"),
        ("a.aif", "AIFF", "PCM_S8"),
        ("a.take3", "WAV", "PCM_16"),
    ],
)
def test_a_copy_keeps_format_depth_tags_and_every_sample(tmp_path, name, container, subtype):
    with soundfile.SoundFile(tmp_path / name, "w", 44100, 2, subtype, format=container) as file:
        file.title = "Täke 3"
        file.write(SOUND)
    assert copied(tmp_path / name, tmp_path / f"copy {name}") == 0
    with soundfile.SoundFile(tmp_path / f"copy {name}") as file:
        assert (file.format, file.subtype, file.samplerate, file.title) == (container, subtype, 44100, "Täke 3")
        np.testing.assert_array_equal(file.read(len(SOUND) + 1), soundfile.read(tmp_path / name)[0])


@pytest.mark.parametrize("history", [0, 30, 5000, 15390, 40000])
def test_a_copy_keeps_the_loudspeakers_and_the_timecode(tmp_path, history):
    samples, mask = np.arange(4000, dtype="<i2").reshape(-1, 4), 0b1111  # 3.1, where the default is quad
    pcm = bytes.fromhex("0100000000001000800000aa00389b71")
    layout = struct.pack("<HHIIHHHHI16s", 0xFFFE, 4, 48000, 8 * 48000, 8, 16, 22, 16, mask, pcm)
    scene_and_time = struct.pack("<338sQ", b"Scene 4", 2**32 + 7)
    chunks = {b"fmt ": layout, b"bext": scene_and_time + bytes(256) + b"A" * history, b"data": samples.tobytes()}
    body = b"WAVE" + b"".join(name + struct.pack("<I", len(data)) + data for name, data in chunks.items())
    (tmp_path / "a.wav").write_bytes(b"RIFF" + struct.pack("<I", len(body)) + body)
    copied(tmp_path / "a.wav", tmp_path / "b.wav")
    copy = (tmp_path / "b.wav").read_bytes()
    assert layout in copy
    assert scene_and_time in copy or history > 5000  # libsndfile skips a chunk so long
    np.testing.assert_array_equal(soundfile.read(tmp_path / "b.wav", dtype="int16")[0], samples)


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_32", "ULAW", "ALAW"])
def test_overload_is_clipped_and_counted_and_never_wraps(tmp_path, subtype):
    soundfile.write(tmp_path / "a.wav", [0.5, -0.5, 0.1, 0.9], 8000, subtype)
    assert copied(tmp_path / "a.wav", tmp_path / "b.wav", lambda block: 3 * block) == 3
    np.testing.assert_allclose(soundfile.read(tmp_path / "b.wav")[0], [1, -1, 0.3, 1], atol=0.03)


def test_nan_is_refused_where_it_would_become_a_click(tmp_path):
    with pytest.raises(AdaptiveError, match="missing samples"):
        write_signal(tmp_path / "a.flac", ["x"], [np.full((9, 1), np.nan)], 8000)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.aiff", "a.ogg", "a.mp3", "a.au", "a.w64", "a.rf64", "a.caf"])
def test_a_truncated_file_is_refused(tmp_path, name):
    soundfile.write(tmp_path / name, np.tile(SOUND, (4, 1)), 16000)
    assert len(open_signal(tmp_path / name).read()) == 4 * len(SOUND)
    whole = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(whole[: len(whole) * 2 // 3])
    with pytest.raises(AdaptiveError, match=r"truncated|damaged"):
        open_signal(tmp_path / name).read()


def test_a_wav_saved_from_a_pipe_is_read_and_one_with_no_size_is_not_taken_for_empty(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", SOUND, 16000)
    whole = path.read_bytes()
    path.write_bytes(whole[:4] + b"\xff" * 4 + whole[8:40] + b"\xff" * 4 + whole[44:])
    assert len(open_signal(path).read()) == len(SOUND)
    path.write_bytes(whole[:40] + bytes(4) + whole[44:])
    with pytest.raises(AdaptiveError, match="header"):
        open_signal(path)


def test_mp3_in_blocks_equals_a_whole_read(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "BLOCK_SAMPLES", 5000)
    soundfile.write(
        tmp_path / "a.mp3",
        SOUND * np.linspace(0, 1, len(SOUND))[:, None],
        44100,
        bitrate_mode="VARIABLE",
        compression_level=0.5,
    )
    np.testing.assert_allclose(open_signal(tmp_path / "a.mp3").read(), soundfile.read(tmp_path / "a.mp3")[0], atol=1e-6)


def test_an_mp3_that_does_not_state_its_length_is_not_read_short(tmp_path):
    loud_then_quiet = np.concatenate([SOUND, 1e-3 * SOUND, np.zeros((300000, 2))])
    soundfile.write(path := tmp_path / "a.mp3", loud_then_quiet, 44100, bitrate_mode="VARIABLE", compression_level=0.5)
    whole = path.read_bytes()
    path.write_bytes(whole[whole.index(whole[:2], 100) :])  # without the first frame, which holds the length
    with pytest.raises(AdaptiveError, match="does not state its length"):
        open_signal(path).read()


def test_a_minute_of_ogg_in_one_block(tmp_path):
    write_signal(tmp_path / "a.ogg", ["x"], [np.zeros((60 * 48000, 1), "f4")], 48000)
    assert soundfile.info(tmp_path / "a.ogg").frames == 60 * 48000


def test_wav_becomes_rf64_past_its_limit(tmp_path):
    assert writer._encoding(tmp_path / "a.wav", 2, 2**28, None) == ("WAV", "FLOAT")
    assert writer._encoding(tmp_path / "a.wav", 2, 2**29, None) == ("RF64", "FLOAT")
    write_signal(tmp_path / "a.wav", ["l", "r"], [SOUND], 8000, frames=None)
    assert (tmp_path / "a.wav").read_bytes()[:4] == b"RIFF"  # of unknown length, and in the end small


def test_two_inputs_may_differ_in_rate_and_length(tmp_path):
    for rate, seconds in (16000, 2), (44100, 1):
        soundfile.write(
            tmp_path / f"{rate}.wav", 0.5 * np.sin(2 * np.pi * 440 * np.arange(rate * seconds) / rate), rate, "FLOAT"
        )
    first, second = side_by_side(open_signal(tmp_path / "16000.wav"), open_signal(tmp_path / "44100.wav"))
    own, other = first.take(32000), second.take(32000)
    assert db((own - other)[500:15500], own[500:15500]) < -90
    assert second.padded == 16000


def test_channels_by_name_number_and_range_and_a_colon_in_the_name(tmp_path):
    soundfile.write(path := tmp_path / "12:30.wav", SOUND, 8000)
    assert [open_signal(f"{path}{picked}").columns for picked in ("", ":Right", ":2,1", ":1-2")] == [
        [0, 1],
        [1],
        [1, 0],
        [0, 1],
    ]
    assert open_signal("left", beside=open_signal(path)).columns == [0]
    with pytest.raises(AdaptiveError, match="no channel '0': pick by number from 1 to 2"):
        inputs.open_signal(f"{path}:0")
