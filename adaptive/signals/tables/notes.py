"""Lines among the data that are no samples: events, totals, remarks, and the header over again."""

import dataclasses
import re
from collections.abc import Sequence

import numpy as np

from ...compiler.arrays import Array
from .cells import BYTE_ORDER_MARK, Kind, cells_of, kind_of
from .layout import Layout
from .rows import Batch

_SUMMARY = re.compile(r"\W*(?:grand |sub)?(?:totals?|sum|mean|average)\W*", re.IGNORECASE)
_LABEL = {Kind.WORD: "(?i)total|sum|mean|average", Kind.STAMP: "^[^0-9]+$"}  # by the kind of a row's first cell


@dataclasses.dataclass(frozen=True)
class Notes:
    layout: Layout
    header: Sequence[list[str]]  # the cells of its lines
    signals: Sequence[int]
    has_events: bool = True  # if not, a row with a remark and no values is a missing sample

    def among(self, batch: Batch) -> list[int]:
        """The rows that are notes. Only those that lack a first signal or begin with a label are looked into."""
        label = _LABEL.get(self.layout.shape[0], r'^[ \t"]*[^-+0-9 \t".]')
        doubtful = batch.numbers(self.signals[0]).is_null() | batch.cells.to_series(0).str.contains(label)
        return [row for row in doubtful.arg_true() if self._is_note(batch.line(row))]

    def fill_gaps(self, batch: Batch, seconds: Array) -> bool:
        """Whether what look like events lie a whole step from the rows around them, as missing samples do."""
        events = np.setdiff1d(self.among(batch), dataclasses.replace(self, has_events=False).among(batch)).astype(int)
        steps = np.diff(seconds)
        if not len(events) or not np.isfinite(steps).any():
            return False
        usual = np.nanmedian(steps)
        is_whole = np.r_[True, np.abs(steps - usual) < 0.12 * usual, True]  # months differ so much
        return bool(np.mean(is_whole) > 0.7 and np.all(is_whole[events] & is_whole[events + 1]))

    def _is_note(self, line: str) -> bool:
        cells = cells_of(line.removeprefix(BYTE_ORDER_MARK), self.layout.separator)
        shape, kinds = self.layout.shape, list(map(kind_of, cells))
        if cells in self.header and Kind.WORD in kinds:
            return True
        if kinds[:1] == [Kind.WORD] and len(shape) > 1:
            stands_for_time = shape[0] in (Kind.NUMBER, Kind.STAMP) and 0 not in self.signals
            stands_for_time &= not re.search(r"\d[.,:]\d", cells[0])  # as a damaged time would
            is_setting = shape[0] is not Kind.WORD and any(row[:1] == cells[:1] for row in self.header)
            is_remark = len(cells) == 1 and shape[0] is not Kind.WORD
            if stands_for_time or is_setting or is_remark or _SUMMARY.fullmatch(cells[0]):
                return True
        # An event has no values, and fills a cell that samples leave empty or puts a word in place of several values.
        values = [kinds[column] for column in self.signals if column < len(kinds)]
        if set(values) <= {Kind.MISSING}:
            spare = (kind for column, kind in enumerate(kinds) if column >= len(shape) or shape[column] is Kind.MISSING)
            return self.has_events and any(kind is not Kind.MISSING for kind in spare)
        return (
            self.has_events
            and Kind.NUMBER not in values
            and values.count(Kind.WORD) == 1 < len(self.signals)
            and len(cells) <= self.signals[-1]
        )
