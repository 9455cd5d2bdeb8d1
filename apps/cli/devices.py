"""`adaptive devices`."""

import argparse

from adaptive.errors import AdaptiveError
from adaptive.signals.soundcard import devices

from .report import Report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "`adaptive live` takes a device by its number, or by part of its name."


def run(arguments: argparse.Namespace) -> Report:
    if not (found := devices()):
        raise AdaptiveError("There is no sound device: connect one, and check that the sound server runs.")
    lines = [f"{'number':>6} {'in':>3} {'out':>4} {'rate':>7}  name"]
    for device in found:
        default = f", default {' and '.join(device.default_for)}" if device.default_for else ""
        lines.append(
            f"{device.number:6} {device.inputs:3} {device.outputs:4} "
            f"{device.rate:7g}  {device.name} ({device.api}{default})"
        )
    return Report(lines, {"devices": [device._asdict() for device in found]})
