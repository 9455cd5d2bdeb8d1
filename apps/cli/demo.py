"""`adaptive demo`: every application on the samples, as one page that needs nothing beside it."""

import argparse
import base64
import contextlib
import html
import io
import shutil
import tempfile
from importlib import resources
from pathlib import Path
from typing import NamedTuple

import soundfile

from adaptive.signals import require_writable
from adaptive.signals.atomic import replacing

from .main import parse
from .progress import progress_bar
from .report import Report


class _Scene(NamedTuple):
    title: str
    story: str
    command: str
    sounds: tuple[str, ...] = ()  # before and after


_SCENES = (
    _Scene(
        "Noise cancelling with one microphone",
        "A reader beside an engine.",
        "denoise noisy.flac -o alone.flac",
        ("noisy.flac", "alone.flac"),
    ),
    _Scene(
        "Noise cancelling with a reference",
        "The same, with a second microphone at the engine.",
        "denoise noisy.flac -r reference.flac -o clean.flac",
        ("noisy.flac", "clean.flac"),
    ),
    _Scene(
        "Echo cancelling",
        "A loudspeaker's echo, 80 ms late. From 8 s on, the near end talks over it.",
        "echo echo_mic.flac -r echo_far.flac -o near.flac",
        ("echo_mic.flac", "near.flac"),
    ),
    _Scene("Mains hum", "Four channels of simulated EEG on a grid that wanders.", "hum eeg.edf -o clean.edf"),
    _Scene(
        "System identification",
        "A room's impulse response, from speech that was played in it.",
        "identify echo_far.flac room.flac -o response.wav",
    ),
    _Scene(
        "Prediction",
        "A noisy seasonal series, and two years past its end.",
        "predict series.csv --forecast 24 -o predicted.csv",
    ),
)
_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>adaptive: demo</title>
<style>
body {{ font: 16px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem; color: #202124 }}
h2 {{ margin-top: 3rem; border-top: 1px solid #dadce0; padding-top: 1rem }}
pre {{ background: #f1f3f4; padding: .8rem; overflow-x: auto }}
th, td {{ text-align: left; padding-right: 1.5rem }}
img {{ max-width: 100% }}
figure {{ display: inline-block; margin: 0 2rem 1rem 0 }}
</style>
<h1>adaptive</h1>
<p>Each result below was just computed on this machine, by the command above it, with nothing tuned.</p>
{sections}
<p>Speech: public-domain LibriVox readings of <cite>Sense and Sensibility</cite>. All else is synthetic.</p>
</html>
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("adaptive-demo.html"), metavar="PAGE", help="default: %(default)s"
    )
    parser.add_argument("--force", action="store_true", help="replace the page if it exists")


def run(arguments: argparse.Namespace) -> Report:
    require_writable(arguments.output, [], force=arguments.force)
    reports, sections = {}, []
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        progress_bar("Demo", len(_SCENES) + 1) as advance,
    ):
        shutil.copytree(str(resources.files("adaptive.apps.samples")), "samples")
        with contextlib.chdir("samples"):
            Path().chmod(0o700)  # the installation may be read-only
            for scene in _SCENES:
                command = parse([*scene.command.split(), "--plot", "plot.png", "--force"])
                reports[scene.title] = command.run(command)
                sections.append(_section(scene, reports[scene.title]))
                advance(1)
            sections.append(_classics_section())
            advance(1)
    with replacing(arguments.output) as draft:
        draft.write_text(_PAGE.format(sections="\n".join(sections)), encoding="utf-8")
    lines = [f"{title}: {report.lines[1]}" for title, report in reports.items()]
    figures = {"output": arguments.output, "results": {title: report.figures for title, report in reports.items()}}
    return Report([*lines, f"Wrote {arguments.output}: open it in a browser to see and hear the results."], figures)


def _section(scene: _Scene, report: Report) -> str:
    transcript = html.escape("\n".join([f"$ adaptive {scene.command}", *report.lines, *report.warnings]))
    players = (
        f"<figure><figcaption>{caption}</figcaption><audio controls "
        f'src="{_embedded("audio/wav", _as_wav(name))}"></audio></figure>'
        for caption, name in zip(("Before", "After"), scene.sounds, strict=False)
    )
    picture = _picture(f"Plots of {scene.title.lower()}")
    return f"<h2>{scene.title}</h2><p>{html.escape(scene.story)}</p><pre>{transcript}</pre>{''.join(players)}{picture}"


def _classics_section() -> str:
    from . import plots
    from .classics import classics

    runs = classics()
    plots.save(plots.learning_curves({run.title: (run.samples, run.error_db) for run in runs}), Path("plot.png"))
    rows = "".join(f"<tr><th>{run.title}<td>{run.reference}<td><code>{run.call}</code>" for run in runs)
    return (
        "<h2>The four classic applications of LMS</h2><p>One kernel and its default step, with four references.</p>"
        f"<table><tr><td><th>Reference<th>Call{rows}</table>{_picture('Learning curves')}"
    )


def _picture(description: str) -> str:
    return f'<img alt="{description}" src="{_embedded("image/png", Path("plot.png").read_bytes())}">'


def _as_wav(name: str) -> bytes:
    soundfile.write(wav := io.BytesIO(), *soundfile.read(name, dtype="int16"), format="WAV")
    return wav.getvalue()


def _embedded(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
