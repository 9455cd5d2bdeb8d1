"""The options that name a filter of the library, which mean the same in every command."""

import argparse
import dataclasses
import json
from typing import Any

from adaptive import ALGORITHMS, AdaptiveError, Filter
from adaptive.signals import Signal, open_signal


def add_arguments(parser: argparse.ArgumentParser, taps: str) -> None:
    """`taps` says what the filter's length means to this command."""
    group = parser.add_argument_group("a filter of your choice, in place of the default")
    group.add_argument("--algorithm", type=str.lower, choices=ALGORITHMS, metavar="NAME", help=", ".join(ALGORITHMS))
    group.add_argument("--taps", type=int, metavar="N", help=taps)
    group.add_argument("--mu", type=float, metavar="M", help="the step size, of nlms unless another is named")
    group.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="another setting, as in leakage=1e-5 or secondary_path=FILE",
    )


def is_named(arguments: argparse.Namespace) -> bool:
    """Whether the command line asks for a particular filter. A length alone does not."""
    return bool(arguments.algorithm or arguments.mu is not None or arguments.set)


def build(arguments: argparse.Namespace, default_taps: int) -> Filter[Any]:
    """The filter that the command line describes: NLMS, unless it names another."""
    kind = ALGORITHMS[arguments.algorithm or "nlms"]
    given = map(_setting, arguments.set)
    settings = {name: value.read()[:, -1] if isinstance(value, Signal) else value for name, value in given}
    settings |= {} if arguments.mu is None else {"mu": arguments.mu}
    known = [field.name for field in dataclasses.fields(kind) if field.name != "taps"]
    if unknown := [name for name in settings if name not in known]:
        raise AdaptiveError(f"{kind.name} has no setting {unknown[0]!r}: it takes {', '.join(known)}.")
    return kind(default_taps if arguments.taps is None else arguments.taps, **settings)


def setting_files(arguments: argparse.Namespace) -> list[Signal]:
    """The files that settings are read from. They are inputs too."""
    return [value for _, value in map(_setting, getattr(arguments, "set", [])) if isinstance(value, Signal)]


def _setting(text: str) -> tuple[str, Any]:
    """A number, a list of them, or a file of them."""
    name, equals, value = text.partition("=")
    if not equals:
        raise AdaptiveError(f"--set takes NAME=VALUE, not {text!r}.")
    try:
        return name.replace("-", "_"), json.loads(
            f"0{value}" if value.startswith(".") and value[1:2].isdigit() else value
        )
    except json.JSONDecodeError:
        return name.replace("-", "_"), open_signal(value)
