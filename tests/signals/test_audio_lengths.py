"""A file is read whole, whatever its header says, or is refused."""

import contextlib
import io
import os
import struct

import numpy as np
import pytest
import soundfile

from adaptive import AdaptiveError
from adaptive.signals import open_signal, write_copy
from scenes.sources import noise
from tests.signals.ffmpeg import decode, encode

SOUND = np.round(3000 * noise(np.random.default_rng(0), (20000, 2))) / 2**15
TAGS = b"LIST" + struct.pack("<I4s4sI", 16, b"INFO", b"INAM", 4) + b"one\0"
COVER = np.random.default_rng(1).bytes(50000)


def stored(container, subtype=None, sound=SOUND, rate=16000, comment="", **settings):
    with soundfile.SoundFile(file := io.BytesIO(), "w", rate, 2, subtype, format=container, **settings) as writer:
        if comment:
            writer.comment = comment
        writer.write(sound)
    return file.getvalue()


def declaring(whole, size, after=b"data", field="<I"):
    place = whole.index(after) + len(after)
    return whole[:place] + struct.pack(field, size) + whole[place + struct.calcsize(field) :]


@pytest.fixture
def read(tmp_path):
    def from_file(content, name="a.wav"):
        (tmp_path / name).write_bytes(content)
        return open_signal(tmp_path / name).read()

    return from_file


@pytest.fixture(params=["file", "standard input"])
def read_any(request, read, tmp_path):
    def from_input(content):
        (tmp_path / "input").write_bytes(content)
        with contextlib.ExitStack() as stack, (tmp_path / "input").open("rb") as file:
            stack.callback(os.close, saved := os.dup(0))
            stack.callback(os.dup2, saved, 0)
            os.dup2(file.fileno(), 0)
            return open_signal("-").read()

    return read if request.param == "file" else from_input


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_24", "FLOAT", "ULAW", "MS_ADPCM"])
def test_a_wav_with_a_stale_size_or_a_placeholder_is_read_whole(read_any, subtype):
    whole = stored("WAV", subtype, SOUND / 20)  # so quiet that its bytes look like letters
    for size in 0, 1, 4096, 16001, 0x7FFFF000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF:
        np.testing.assert_array_equal(read_any(declaring(whole, size)), soundfile.read(io.BytesIO(whole))[0])


@pytest.mark.parametrize(
    ("container", "after", "field", "sizes"),
    [
        ("AIFF", b"SSND", ">I", [0, 4008, 0x7F000008]),
        ("CAF", b"data", ">q", [4, 4004, -1]),
        ("W64", bytes.fromhex("64617461f3acd3118cd100c04f8edb8a"), "<q", [0, 4024, -1, 2**63 - 1]),
        ("RF64", b"ds64\x1c\0\0\0", "<8xQ", [0, 4000, 2**64 - 1]),
    ],
)
def test_so_are_its_relatives(read, container, after, field, sizes):
    for size in sizes:
        np.testing.assert_array_equal(read(declaring(stored(container), size, after, field)), SOUND)


@pytest.mark.parametrize(
    "trailer", [TAGS, b"TAG" + bytes(125), b"abcd\3\0\0\0xyz", bytes(300), b"ID3\3" + COVER], ids=len
)
def test_what_follows_the_samples_is_not_taken_for_more(read_any, trailer):
    np.testing.assert_array_equal(read_any(stored("WAV") + trailer), SOUND)


def test_tags_may_follow_samples_of_unknown_length(read):
    np.testing.assert_array_equal(read(declaring(stored("WAV"), 0x7FFF0000) + TAGS), SOUND)


@pytest.mark.parametrize("size", [80000, 0xFFFFFFFF], ids=["wrapped", "placeholder"])
def test_a_wav_past_4_gib_has_its_true_length(tmp_path, size):
    with (tmp_path / "a.wav").open("wb") as file:
        file.write(declaring(stored("WAV"), size))
        file.seek(2**32, os.SEEK_CUR)  # a hole, which takes no room
        file.write(TAGS)
    signal = open_signal(tmp_path / "a.wav")
    assert signal.frames == 2**30 + len(SOUND)
    np.testing.assert_array_equal(next(signal.blocks())[: len(SOUND)], SOUND)


@pytest.mark.parametrize("kind", ["WAV", "FLAC", "OGG", "OGG OPUS", "MP3"])
def test_files_that_were_joined_are_read_in_turn(read_any, kind):
    first, second = stored(*kind.split()), stored(*kind.split(), sound=SOUND[:9000] / 2)
    expected = np.concatenate([soundfile.read(io.BytesIO(part))[0] for part in (first, second, first)])
    np.testing.assert_allclose(read_any(first + second + first), expected, atol=1e-6)
    with pytest.raises(AdaptiveError, match="changes its rate"):
        read_any(first + stored(*kind.split(), rate=24000))


@pytest.mark.parametrize("kind", ["WAV", "FLAC", "AIFF", "OGG", "OGG OPUS", "MP3", "AU", "W64", "RF64", "CAF", "NIST"])
def test_a_truncated_file_is_refused_wherever_it_was_cut(read, kind):
    whole = stored(*kind.split(), comment="" if kind in ("AU", "W64", "NIST") else "take two " * 222)
    assert len(read(whole)) == len(SOUND)
    for length in np.linspace(len(whole) // 3, len(whole) * 0.9, 12, dtype=int):
        with pytest.raises(AdaptiveError, match=r"truncated|damaged"):
            read(whole[:length])


def test_an_ogg_may_have_padding_between_its_pages_but_must_have_them_all(read):
    whole = stored("OGG", sound=np.tile(SOUND, (4, 1)))
    middle, last = whole.index(b"OggS", len(whole) // 2), whole.rindex(b"OggS")
    np.testing.assert_array_equal(read(whole[:middle] + bytes(99) + whole[middle:] + b"TAG"), read(whole))
    for damaged in whole[:last], whole[:middle] + whole[last:], whole[: middle + 50] + stored("OGG"):
        with pytest.raises(AdaptiveError, match="truncated"):
            read(damaged)


def test_an_mp3_that_does_not_state_its_length_is_read_whole(read, tmp_path):
    loud_then_quiet = np.concatenate([SOUND, np.zeros((100000, 2))])
    whole = stored("MP3", sound=loud_then_quiet, rate=44100, bitrate_mode="VARIABLE", compression_level=0.5)
    heard = read(whole[whole.index(whole[:2], 100) :], "a.mp3")  # without the first frame, which holds the length
    np.testing.assert_allclose(heard, decode(tmp_path / "a.mp3"), atol=1e-4)


def test_an_mp3_with_a_cover_at_its_end_is_read_and_keeps_it(read, tmp_path):
    tag = b"APETAGEX" + struct.pack("<IIII8x", 2000, len(COVER) + 32, 1, 0xA0000000) + COVER
    np.testing.assert_array_equal(read(stored("MP3") + tag, "b.mp3"), read(stored("MP3"), "a.mp3"))
    signal = open_signal(tmp_path / "b.mp3")
    write_copy(tmp_path / "c.mp3", [(signal, signal.blocks())])
    assert (tmp_path / "c.mp3").read_bytes().endswith(tag)


@pytest.mark.parametrize(("source", "codec", "target"), [("a.wav", "libmp3lame", "b.wav"), ("a.mp2", "mp2", "b.mp3")])
def test_mpeg_that_cannot_be_written_as_it_was_read(tmp_path, source, codec, target):
    encode(tmp_path / source, SOUND, 44100, codec)
    signal = open_signal(tmp_path / source)
    np.testing.assert_allclose(signal.read(), decode(tmp_path / source), atol=1e-3)
    write_copy(tmp_path / target, [(signal, signal.blocks())])
    assert soundfile.info(tmp_path / target).frames == signal.frames


@pytest.mark.parametrize("kind", ["WAV", "AIFF", "W64", "RF64", "CAF", "FLAC", "OGG", "MP3"])
def test_a_damaged_header_gives_samples_or_a_clear_error(read_any, kind):
    whole, rng = stored(kind, sound=SOUND[:2000]), np.random.default_rng(2)
    for place in rng.integers(120, size=40):
        with contextlib.suppress(AdaptiveError):
            assert read_any(whole[:place] + bytes([rng.choice([0, 1, 127, 255])]) + whole[place + 1 :]).size
