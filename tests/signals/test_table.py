import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adaptive import AdaptiveError
from adaptive.signals import open_signal, write_copy, write_signal
from adaptive.signals.tables import rows

VOLTS = np.round(1500 * np.sin(np.arange(40.0)), 2)
CLEAN = "time,Voltage,marker\n" + "".join(f"{n / 250:.3f},{volts:.2f},0\n" for n, volts in enumerate(VOLTS))
BODY = CLEAN.split("\n", 1)[1]
AS_SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": "".join(
        '"' + line.replace(",", '","').replace(".", ",") + '"\n' for line in CLEAN.splitlines()
    ),
    "tabs": CLEAN.replace(",", "\t"),
    "aligned with spaces": CLEAN.replace(",", "    "),
    "padded": CLEAN.replace(",", ", "),
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "title": "Bench run 7, March 2024,,\n\n" + CLEAN,
    "comments": "# exported\n" + CLEAN.replace("\n0.020", "\n# paused\n0.020"),
    "commented header": "# " + CLEAN,
    "units": "time,Voltage,marker\ns,µV,-\n" + BODY,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "total": CLEAN + "Total,12.5,0\n",
    "capitals": CLEAN.upper(),
    "milliseconds": "Time (ms),voltage\n" + "".join(f"{4 * n},{volts}\n" for n, volts in enumerate(VOLTS)),
    "thousands": "t\tvoltage\n" + "".join(f"{n / 250}\t{volts:,.2f}\n" for n, volts in enumerate(VOLTS)),
    "clock": "stamp,voltage\n" + "".join(f"2024-03-01 12:00:00.{4 * n:03},{volts}\n" for n, volts in enumerate(VOLTS)),
    "a data frame's index": ",time_usec,voltage\n"
    + "".join(f"{2 * n},{4000 * n},{volts}\n" for n, volts in enumerate(VOLTS)),
    "rate in a comment": "% Baud rate: 115200\n% Sample Rate = 250 Hz\nvoltage\n"
    + "".join(f"{volts}\n" for volts in VOLTS),
    "one column of decimal commas": "# fs: 0,25 kHz\nvoltage\n"
    + "".join(f"{volts}\n".replace(".", ",") for volts in VOLTS),
}


def saved(folder, text, encoding="utf-8"):
    (folder / "data.csv").write_bytes(text.encode(encoding))
    return folder / "data.csv"


@pytest.mark.parametrize("form", AS_SAVED)
def test_every_spelling_reads_alike_and_is_rewritten_in_kind(tmp_path, form):
    path = saved(tmp_path, AS_SAVED[form])
    for signal in open_signal(path), open_signal(f"{path}:voltage"):
        assert signal.rate == 250
        np.testing.assert_array_equal(signal.read(), VOLTS[:, None])
    write_copy(same := tmp_path / "same.csv", [(signal, signal.blocks())])
    assert same.read_bytes() == path.read_bytes()
    write_copy(halved := tmp_path / "halved.csv", [(signal, (block / 2 for block in signal.blocks()))])
    np.testing.assert_allclose(open_signal(halved).read(), VOLTS[:, None] / 2)
    assert len(halved.read_bytes().splitlines()) == len(path.read_bytes().splitlines())


def test_other_cells_come_through_in_any_encoding_across_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(rows, "BATCH_BYTES", 300)
    text = "t;µV;note\r\n" + "".join(f"{n};{n},5;{'été' if n % 2 else ''}\r\n" for n in range(200))
    signal = open_signal(saved(tmp_path, text, "cp1252"))
    write_copy(tmp_path / "out.csv", [(signal, (block + 0.25 for block in signal.blocks()))])
    assert (tmp_path / "out.csv").read_bytes() == text.replace(",5;", ",75;").encode("cp1252")


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y"])
def test_dates_in_any_order_give_the_rate(tmp_path, spelling):
    days = np.arange("2024-01-05", "2024-02-14", dtype="M8[D]").tolist()
    signal = open_signal(
        saved(
            tmp_path,
            "day,sales\n" + "".join(f"{day:{spelling}},{volts}\n" for day, volts in zip(days, VOLTS, strict=True)),
        )
    )
    assert (signal.names, signal.rate) == (["sales"], pytest.approx(1 / 86400))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("0.000,0.00", "0.000,oops"), "Line 2 .* 'oops' under Voltage"),
        (CLEAN.replace("1262.21", ""), "missing sample .* Voltage at line 3"),
        (CLEAN.replace("1262.21", "1262,21"), "Line 3 .* more than 3 cells"),
        (CLEAN.replace("1262.21", '"1262.21'), "stray quote"),
        ("a\tb\n1\t1,234\n2\t2,345\n", "decimals or thousands"),
        ("time,v\n" + "".join(f"{9 - n},{n % 2}\n" for n in range(9)), "backwards in time"),
        ('v\n1.5\n""\n2.5\n3.5\n', "missing sample .* line 3"),
        ("just\nwords\n", "no column of numbers"),
        (CLEAN.encode("utf-16").decode("latin-1"), "UTF-16"),
    ],
    ids=range(9),
)
def test_what_cannot_be_read_is_named(tmp_path, text, message):
    with pytest.raises(AdaptiveError, match=message):
        open_signal(saved(tmp_path, text)).read()


def test_a_name_alone_does_not_make_a_signal_bookkeeping(tmp_path):
    text = "n,T,Id,price index,stimulus,Marker0\n" + "".join(f"{n},{v},{v},{v},{v},0\n" for n, v in enumerate(VOLTS))
    assert open_signal(saved(tmp_path, text)).names == ["T", "Id", "price index", "stimulus"]


def test_names_stay_text(tmp_path):
    write_signal(tmp_path / "out.csv", ["=1+1", 'a,"b"'], [np.ones((1, 2))], None)
    assert (tmp_path / "out.csv").read_text().splitlines()[0] == '\'=1+1,"a,""b"""'


@settings(max_examples=300, deadline=None, derandomize=True)
@given(
    form=st.sampled_from(sorted(AS_SAVED)),
    length=st.sampled_from([1, 30, 60, 200, 10000]),
    edits=st.lists(
        st.tuples(st.integers(0, 200), st.integers(0, 5), st.text('0123456789,;|.\t "\r\n#%-e:/naifµ', max_size=6)),
        max_size=4,
    ),
)
def test_no_damage_causes_anything_but_a_clear_error(tmp_path_factory, form, length, edits):
    text, folder = AS_SAVED[form][:length], tmp_path_factory.getbasetemp()
    for place, removed, added in edits:
        text = text[:place] + added + text[place + removed :]
    with contextlib.suppress(AdaptiveError):
        signal = open_signal(saved(folder, text))
        samples = signal.read()
        write_copy(folder / "out.csv", [(signal, [samples + 0.5])])
        write_signal(folder / "new.tsv", signal.names, [samples], signal.rate, like=signal.recording)
        assert len(samples) > 0


@pytest.mark.parametrize(
    ("dates", "following"),
    [
        (["2024-09-01", "2024-10-01", "2024-11-01"], ["2024-12-01", "2025-01-01"]),
        (["30.09.2023", "31.10.2023", "30.11.2023"], ["31.12.2023", "31.01.2024"]),
        (["2/25/2024", "2/26/2024", "2/27/2024", "2/28/2024"], ["2/29/2024", "3/1/2024"]),
        (["Jan 2020", "Apr 2020", "Jul 2020"], ["Oct 2020", "Jan 2021"]),
        (["2024-03-01 21:00", "2024-03-01 22:00", "2024-03-01 23:00"], ["2024-03-02 00:00", "2024-03-02 01:00"]),
        (["10:00:00", "10:00:30", "10:01:00"], ["10:01:30", "10:02:00"]),
        (["2024-03-07", "2024-03-08", "2024-03-11"], ["", ""]),
        (["Nov-22", "Dec-22", "Jan-23"], ["Feb-23", "Mar-23"]),
        (["20150226", "20150227", "20150228"], ["20150301", "20150302"]),
        (["201910", "201911", "201912"], ["202001", "202002"]),
        (["2016", "2018", "2020"], ["2022", "2024"]),
        (["2016", "2017", "2019", "2020"], ["", ""]),
        (["Jan", "Feb", "Mar"], ["", ""]),
        (["01/01/2015", "02/01/2015", "03/01/2015"], ["04/01/2015", "05/01/2015"]),
        (["10/01/2015", "11/01/2015", "12/01/2015"], ["", ""]),  # the 13th, or January?
        (["1949-10", "1949-11", "1949-12"], ["1950-01", "1950-02"]),
        (["29 APRIL 2024", "30 APRIL 2024", "1 MAY 2024"], ["2 MAY 2024", "3 MAY 2024"]),
        (["Fri 27 Dec 2024", "Sat 28 Dec 2024"], ["Sun 29 Dec 2024", "Mon 30 Dec 2024"]),
        (["3/14/24 10:00 PM", "3/14/24 11:00 PM"], ["3/15/24 12:00 AM", "3/15/24 1:00 AM"]),
        (
            ["2024-03-01T23:59:59.250Z", "2024-03-01T23:59:59.750Z"],
            ["2024-03-02T00:00:00.250Z", "2024-03-02T00:00:00.750Z"],
        ),
        (
            ["2024-03-01T22:00:00+01:00", "2024-03-01T23:00:00+01:00"],
            ["2024-03-02T00:00:00+01:00", "2024-03-02T01:00:00+01:00"],
        ),
        (["23:58", "23:59"], ["00:00", "00:01"]),
        (["2015-Q1", "2015-Q2", "2015-Q3"], ["", ""]),
    ],
)
def test_dates_go_on_in_their_own_spelling_if_they_are_even(tmp_path, dates, following):
    (source := tmp_path / "in.csv").write_text("date,sales\n" + "".join(f"{date},1.5\n" for date in dates))
    write_signal(
        tmp_path / "out.csv", ["sales"], [np.ones((len(dates) + 2, 1))], None, like=open_signal(source).recording
    )
    assert [line.split(",")[0] for line in (tmp_path / "out.csv").read_text().splitlines()[1:]] == dates + following


def test_a_new_table_keeps_every_label(tmp_path):
    lines = [f"north,2024-03-01,{hour}:00,{100.5 + hour}" for hour in range(10, 20)]
    (source := tmp_path / "in.csv").write_text("\n".join(["site,Date,Time,Price Index", *lines]))
    signal = open_signal(source)
    write_signal(tmp_path / "out.csv", signal.names, signal.blocks(), signal.rate, like=signal.recording)
    assert (tmp_path / "out.csv").read_text().split() == source.read_text().split()


def test_a_row_of_units_under_two_names_is_skipped(tmp_path):
    (source := tmp_path / "in.csv").write_text("date,temp\n,degC\n2024-03-01,4.5\n2024-03-02,5.5\n")
    assert open_signal(source).names == ["temp"]


@pytest.mark.parametrize(
    ("heading", "clock"),
    [
        ("Date,Time", lambda n: f"2024-03-05,12:00:{n / 250:06.3f}"),
        ("'Elapsed time'", lambda n: f"'0:{n / 250:06.3f}'"),
        ("ts", lambda n: 1557936053329 + 4 * n),
    ],
)
def test_other_clocks(tmp_path, heading, clock):
    (source := tmp_path / "in.csv").write_text(
        f"{heading},v\n" + "".join(f"{clock(n)},{v}\n" for n, v in enumerate(VOLTS))
    )
    signal = open_signal(source)
    assert (signal.names, signal.rate) == (["v"], 250)


def test_a_new_table_keeps_markers_and_the_bytes_of_text(tmp_path):
    lines = b"".join(b"%d,%d,M\xfcller,%.1f\n" % (n, n == 3, n % 3 + 0.5) for n in range(10))
    (source := tmp_path / "in.csv").write_bytes(b"time,marker,who,v\n" + lines)
    signal = open_signal(source)
    write_signal(tmp_path / "out.tsv", signal.names, signal.blocks(), signal.rate, like=signal.recording)
    assert (tmp_path / "out.tsv").read_bytes() == source.read_bytes().replace(b",", b"\t")


def test_a_date_goes_on_with_the_time_beside_it(tmp_path):
    path = saved(tmp_path, "Date,Time,v\n" + "".join(f"31.12.2023,{hour}:00,1.5\n" for hour in range(18, 23)))
    write_signal(tmp_path / "out.csv", ["v"], [np.ones((7, 1))], None, like=open_signal(path).recording)
    assert (tmp_path / "out.csv").read_text().split()[-2:] == ["31.12.2023,23:00,1.0", "01.01.2024,00:00,1.0"]
