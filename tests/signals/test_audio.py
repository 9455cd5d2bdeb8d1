import itertools
import os
import struct

import av
import numpy as np
import pytest
import soundfile

from adaptive import AdaptiveError
from adaptive.signals import inputs, open_signal, side_by_side, write_copy, write_signal
from adaptive.signals.audio import reader, wav, writer
from scenes.levels import db
from scenes.sources import noise
from tests.signals.ffmpeg import decode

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


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_24", "ULAW"])
def test_a_cleaner_may_yield_empty_blocks(tmp_path, subtype):
    soundfile.write(tmp_path / "a.wav", SOUND, 8000, subtype)
    signal = open_signal(tmp_path / "a.wav")
    write_copy(tmp_path / "b.wav", [(signal, [SOUND[:0], signal.read(), SOUND[:0]])])
    np.testing.assert_array_equal(open_signal(tmp_path / "b.wav").read(), signal.read())


@pytest.mark.parametrize("history", [0, 30, 40000])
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
    assert copy.index(chunks[b"bext"]) < copy.index(b"data")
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


def test_a_minute_of_ogg_in_one_block(tmp_path):
    write_signal(tmp_path / "a.ogg", ["x"], [np.zeros((60 * 48000, 1), "f4")], 48000)
    assert soundfile.info(tmp_path / "a.ogg").frames == 60 * 48000


def test_wav_becomes_rf64_past_its_limit(tmp_path, monkeypatch):
    assert writer._encoding(tmp_path / "a.wav", 2, 2**28, None) == ("WAV", "FLOAT")
    assert writer._encoding(tmp_path / "a.wav", 2, 2**29, None) == ("RF64", "FLOAT")
    write_signal(tmp_path / "a.wav", ["l", "r"], [SOUND], 8000, frames=None)
    assert (tmp_path / "a.wav").read_bytes()[:4] == b"RIFF"  # of unknown length, and in the end small
    monkeypatch.setattr(wav, "LARGEST_RIFF", 1000)
    write_signal(tmp_path / "a.wav", ["l", "r"], [SOUND], 8000, frames=None)
    assert soundfile.info(tmp_path / "a.wav").format == "RF64"
    np.testing.assert_allclose(soundfile.read(tmp_path / "a.wav")[0], SOUND, atol=1e-7)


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


@pytest.mark.parametrize("subtype", ["PCM_16", "ULAW", "IMA_ADPCM"])
def test_cue_points_and_tags_in_any_encoding_come_through(tmp_path, subtype):
    soundfile.write(path := tmp_path / "a.wav", SOUND, 8000, subtype)
    cues = b"cue " + struct.pack("<IIII4sIII", 28, 1, 1, 1234, b"data", 0, 0, 1234)
    tags = b"LIST" + struct.pack("<I4s4sI", 18, b"INFO", b"INAM", 6) + "Café!\0".encode("latin-1")
    body = path.read_bytes()[8:] + cues + tags
    path.write_bytes(b"RIFF" + struct.pack("<I", len(body)) + body)
    copied(path, tmp_path / "b.wav")
    copy = (tmp_path / "b.wav").read_bytes()
    assert copy.endswith(cues + tags)
    assert struct.unpack_from("<I", copy, 4) == (len(copy) - 8,)
    assert open_signal(tmp_path / "b.wav").frames == open_signal(path).frames


@pytest.mark.parametrize("route", ["flac wav", "wav flac flac", "wav mp3 mp3 flac", "wav ogg aiff aiff", "wav m4a wav"])
def test_tags_go_from_format_to_format(tmp_path, route):
    paths = [tmp_path / f"{step}.{suffix}" for step, suffix in enumerate(route.split())]
    with soundfile.SoundFile(paths[0], "w", 44100, 2) as file:
        file.title = "Täke 三"
        file.write(SOUND)
    for source, target in itertools.pairwise(paths):
        copied(source, target)
    assert soundfile.SoundFile(paths[-1]).title == "Täke 三"
    assert soundfile.info(paths[-1]).frames == len(SOUND)


def test_flac_keeps_its_cover(tmp_path):
    soundfile.write(path := tmp_path / "a.flac", SOUND, 8000)
    whole, picture = path.read_bytes(), struct.pack(">II9sIIIIII", 3, 9, b"image/png", 0, 1, 1, 8, 0, 5) + b"cover"
    path.write_bytes(whole[:42] + b"\6" + len(picture).to_bytes(3) + picture + whole[42:])
    copied(path, tmp_path / "b.flac")
    assert picture in (tmp_path / "b.flac").read_bytes()
    np.testing.assert_array_equal(soundfile.read(tmp_path / "b.flac")[0], soundfile.read(path)[0])


@pytest.mark.parametrize(
    ("rate", "level", "kilobits"), [(44100, 0.22, 256), (48000, 0, 320), (22050, 0.3, 112), (8000, 0.55, 32)]
)
def test_mp3_keeps_its_bit_rate_and_its_length(tmp_path, rate, level, kilobits):
    soundfile.write(tmp_path / "a.mp3", SOUND, rate, bitrate_mode="CONSTANT", compression_level=level)
    copied(tmp_path / "a.mp3", tmp_path / "b.mp3")
    for name in "a.mp3", "b.mp3":
        with av.open(tmp_path / name) as file:
            assert file.streams.audio[0].codec_context.bit_rate == 1000 * kilobits
    assert soundfile.info(tmp_path / "b.mp3").frames == len(SOUND)


def test_vorbis_keeps_a_high_quality(tmp_path):
    soundfile.write(tmp_path / "a.ogg", SOUND, 44100, compression_level=0)
    copied(tmp_path / "a.ogg", tmp_path / "b.ogg")
    assert (tmp_path / "b.ogg").stat().st_size > 0.9 * (tmp_path / "a.ogg").stat().st_size


@pytest.mark.parametrize("name", ["a.ogg", "a.opus", "a.m4a"])
@pytest.mark.parametrize("channels", [3, 6, 8])
def test_each_loudspeaker_keeps_its_sound(tmp_path, name, channels):
    cycles = 15 + 5 * np.arange(channels)  # in half a second: low enough for the LFE channel
    tones = 0.3 * np.sin(2 * np.pi * np.outer(np.arange(24000) / 24000, cycles))
    write_signal(tmp_path / name, list("abcdefgh"[:channels]), [tones], 48000)
    for heard in decode(tmp_path / name), open_signal(tmp_path / name).read():  # FFmpeg gives WAV's order
        np.testing.assert_array_equal(abs(np.fft.rfft(heard[:24000], axis=0)).argmax(axis=0), cycles)


def test_a_name_may_be_long_and_in_any_script(tmp_path):
    for name in "録" * 83 + ".flac", os.fsdecode(b"caf\xe9.ogg"):
        write_signal(tmp_path / name, ["l", "r"], [SOUND], 8000)
        assert len(open_signal(tmp_path / name).read()) == len(SOUND)
