"""What the user may settle about a table, in place of what it shows."""

from dataclasses import dataclass

from ...errors import AdaptiveError, require_count

SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_MAX_SKIP = 10**9


@dataclass
class Dialect:
    """Each is found from the table if it is None."""

    separator: str | None = None  # a space stands for any run of spaces and tabs
    decimal: str | None = None
    skip: int | None = None  # lines that hold no samples
    time: str | None = None  # the column or columns of time, perhaps with a unit after a colon, or "none"

    def __post_init__(self) -> None:
        if self.separator is not None:
            self.separator = mark = SEPARATOR_NAMES.get(self.separator, self.separator)
            if len(mark) != 1 or not mark.isascii() or mark.isalnum() or mark in '".+-\r\n':
                raise AdaptiveError(f"--separator must be tab, space or a mark that is in no number, not {mark!r}.")
        if self.decimal is not None:
            self.decimal = {"point": ".", "comma": ","}.get(self.decimal, self.decimal)
            if self.decimal not in (".", ","):
                raise AdaptiveError(f"--decimal must be point or comma, not {self.decimal!r}.")
        if self.skip is not None:
            require_count("--skip", self.skip, _MAX_SKIP, least=0)
