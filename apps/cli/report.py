"""What a command tells its user."""

import json
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, TextIO

from adaptive.errors import AdaptiveError


@dataclass
class Report:
    lines: list[str]
    figures: dict[str, Any]  # the same for programs
    warnings: list[str] = field(default_factory=list)
    failure: str | None = None  # why the command, though it has something to show, did not succeed

    @classmethod
    def of_output(cls, path: Path | None, rate: float | None, frames: int, channels: int, clipped: int) -> Self:
        """How the report of every command that puts out a signal begins."""
        report = cls(
            [f"{f'Wrote {path}' if path else 'Cleaned'}: {counted(channels, 'channel')} of {lasting(frames, rate)}."],
            {"output": path, "rate": rate, "frames": frames, "channels": channels, "clipped": clipped},
        )
        if clipped:
            report.warnings.append(
                f"{counted(clipped, 'sample')} passed full scale and were clipped: write .npy to keep them."
            )
        return report

    def show(self, *, as_json: bool, to: TextIO) -> None:
        if as_json:
            print(json.dumps(plain(self.figures | {"warnings": self.warnings}), indent=2), file=to, flush=True)
        else:
            lines = [*self.lines, *(f"Warning: {warning}" for warning in self.warnings)]
            text = "\n".join(map(printable, lines))
            print(text.encode(to.encoding or "utf-8", "replace").decode(to.encoding or "utf-8"), file=to, flush=True)


def plain(value: Any) -> Any:
    """A value as JSON can hold it: arrays as lists, paths as text, and null for what is not finite."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int) else str(value)


def sentence(error: BaseException) -> str:
    """What to tell the user about an error."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    if isinstance(error, MemoryError):
        return "There is not enough memory: use fewer channels or taps."
    return str(error) if isinstance(error, AdaptiveError) else f"{type(error).__name__}: {error}"


def printable(text: str) -> str:
    """Names from files must not send control codes to the terminal."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def changed_by(reduction_db: float) -> str:
    return f"{'rose' if round(reduction_db, 1) < 0 else 'fell'} by {abs(reduction_db):.1f} dB"


def lasting(frames: int, rate: float | None) -> str:
    """A number of samples, and its time where that means something."""
    if rate is None or rate < 1:
        return counted(frames, "sample")
    seconds = frames / rate
    return f"{counted(frames, 'sample')} ({f'{seconds:,.1f} s' if abs(seconds) >= 1 else f'{1000 * seconds:.3g} ms'})"
