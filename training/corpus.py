"""The recordings that the network learns from: openly licensed Debian packages, unpacked into one folder."""

import io
import re
import subprocess
import zipfile
from collections import defaultdict

import numpy as np
import soundfile
import soxr

from scenes.mixtures import RECORDED_RATE

MOST_SECONDS = 1800  # of one voice, so that memory goes to variety
LEAST_SECONDS = 15
LEAST_RANGE_DB = 38  # from a recording's loudest frame to its pauses: below this it is too noisy to be a target

# Package: files under usr/share, and the part of a path that names the voice.
VOICES = {
    "festvox-ru": ("festival/voices/**/*.wav", r"(russian)"),
    "fillets-ng-data-cs": ("games/fillets-ng/sound/*/cs/*.ogg", r"/cs/[^-]*-(m|v|hs|c|x)-"),
    "fillets-ng-data-nl": ("games/fillets-ng/sound/*/nl/*.ogg", r"/nl/[^-]*-(m|v)-"),
    "klettres-data": ("klettres/**/*.ogg", r"klettres/(\w+)/"),
    "ktuberling-data": ("ktuberling/sounds/*/*", r"sounds/(\w+)/"),
    "tuxpaint-stamps-default": ("tuxpaint/stamps/**/*.ogg", r"_desc_(\w+)\.ogg"),
}
PROMPTS = [f"asterisk-core-sounds-{language}-g722" for language in ("en", "es", "fr", "it", "ru")]
NOT_SPEECH = re.compile(r"beep|tone|silence|monkeys")
# Package: files under usr/share, and the paths to take.
NOISES = {
    "bucklespring-data": ("buckle/wav/*.wav", r"/[0-2]"),
    "flightgear-data-base": ("games/flightgear/**/Sounds/*.wav", r"/(?!beep|overspeed|stall|gear-hrn)[^/]*$"),
    "lincity-ng-data": ("games/lincity-ng/sounds/*.wav", r"/(?!Health|School|University|Shanty|Market)\w+\.wav"),
    "megaglest-data": ("games/megaglest/tilesets/*/sounds/*", r"/(autumn|birch_forest|fernland|mediterran)/"),
    "redeclipse-data": ("games/redeclipse/data/sounds/ambience/**/*.ogg", r""),
    "sonic-pi-samples": ("sonic-pi/samples/*.flac", r"/(ambi_[^c]|drum|perc|loop|vinyl|glitch_perc|elec_[bcptw])"),
    "tuxpaint-stamps-default": (
        "tuxpaint/stamps/**/*.ogg",
        r"/(household|vehicles|town|naturalforces|hobbies|sports|birds|insects)/(?!.*_desc)",
    ),
    "widelands-data": ("games/widelands/data/sound/*/**/*.ogg", r"saw|farm|hammering|metal|mill|smiths|cutting|bird"),
}
# Package: an archive under usr/share, and the members to take.
ARCHIVED_NOISES = {
    "0ad-data": ("games/0ad/mods/public/public.zip", r"^audio/(ambient|resource|actor/(gate|ship|single)).*\.ogg"),
    "ufoai-sound": ("games/ufoai/base/0snd.pk3", r"/(ambience|doors|footsteps|impact|ugv)/(?!radio|tv_|alienc).*\.ogg"),
}
PACKAGES = sorted({*VOICES, *PROMPTS, *NOISES, *ARCHIVED_NOISES, "fortunes", "fortunes-min"})


def unpack(folder):
    """Fetch the packages without installing them, and return their usr/share."""
    if not (folder / "usr").exists():
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(["apt-get", "download", *PACKAGES], cwd=folder, check=True)
        for package in sorted(folder.glob("*.deb")):
            subprocess.run(["dpkg", "-x", package, folder], check=True)
    return folder / "usr" / "share"


def voices(share):
    """One long signal for each talker."""
    takes = defaultdict(list)
    for package, (pattern, talker) in VOICES.items():
        for path in sorted(share.glob(pattern)):
            found = re.search(talker, path.relative_to(share).as_posix())
            if found and sum(map(len, takes[package, found[1]])) < MOST_SECONDS * RECORDED_RATE:
                takes[package, found[1]].append(_trimmed(_read(path)))
    joined = [np.concatenate(parts) for parts in takes.values()]
    joined += [_prompts(folder) for folder in sorted(share.glob("asterisk/sounds/*_*_*"))]
    return [voice for voice in joined if len(voice) > LEAST_SECONDS * RECORDED_RATE]


def noises(share):
    """Machines, traffic, weather, crowds, animals and things being struck."""
    files = [
        path
        for pattern, wanted in NOISES.values()
        for path in sorted(share.glob(pattern))
        if re.search(wanted, path.as_posix())
    ]
    for path, wanted in ARCHIVED_NOISES.values():
        with zipfile.ZipFile(share / path) as archive:
            files += [io.BytesIO(archive.read(name)) for name in sorted(archive.namelist()) if re.search(wanted, name)]
    return [noise / noise.std() for noise in map(_read, files) if len(noise) > RECORDED_RATE // 20 and noise.any()]


def _read(file):
    try:
        samples, rate = soundfile.read(file, dtype="float32", always_2d=True)
    except soundfile.LibsndfileError:  # a few files in these packages are not what their names say
        return np.zeros(0, np.float32)
    return soxr.resample(samples[:, 0].copy(), rate, RECORDED_RATE)


def _prompts(folder):
    coded = b"".join(path.read_bytes() for path in sorted(folder.glob("*.g722")) if not NOT_SPEECH.search(path.name))
    command = ["ffmpeg", "-v", "error", "-f", "g722", "-i", "-", "-ar", str(RECORDED_RATE), "-f", "f32le", "-"]
    return np.frombuffer(subprocess.run(command, input=coded, capture_output=True, check=True).stdout, np.float32)


def _trimmed(take, frame=RECORDED_RATE // 50):
    """A take at unit level without its leading and trailing silence. Empty if it is short or noisy."""
    powers = take[: len(take) // frame * frame].reshape(-1, frame).var(axis=1)
    sounding = powers[powers > 0]
    if len(sounding) < 10 or sounding.max() < np.percentile(sounding, 5) * 10 ** (LEAST_RANGE_DB / 10):
        return take[:0]
    active = np.flatnonzero(powers > 1e-4 * powers.max())
    take = take[max(active[0] - 1, 0) * frame : (active[-1] + 3) * frame]
    return take / take.std()
