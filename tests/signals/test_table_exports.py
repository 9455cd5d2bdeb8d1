"""Tables as instruments leave them, the options for those that are ambiguous, and random tables."""

import random

import numpy as np
import pytest

from adaptive import AdaptiveError
from adaptive.signals import open_signal, write_copy
from adaptive.signals.tables import rows

N = 300
DRIVE = 3.25 * (np.arange(N) // 50 % 2)
SENSE = np.round(np.random.default_rng(0).normal(size=N), 3)
BOTH = np.column_stack([DRIVE, SENSE])
UNNAMED = ["column 2", "column 3"]


def body(form, start=0, stop=N, **special):
    """Rows at 250 Hz. `special` has other forms for some, as in at_7."""
    lines = (
        special.get(f"at_{n}", form).format(n=n, t=n / 250, ms=4 * n, a=DRIVE[n], b=SENSE[n])
        for n in range(start, stop)
    )
    return "".join(f"{line}\n" for line in lines)


SEGMENT = "Channels\t2\t\t\nSamples\t{0}\t{0}\t\nY_Unit_Label\tV\tV\t\nDelta_X\t0.004000\t0.004000\t\n"
SEGMENT += "***End_of_Header***\t\t\t\nX_Value\tdrive\tsense\tComment\n"
LABVIEW = "LabVIEW Measurement\t\nWriter_Version\t2\nSeparator\tTab\n***End_of_Header***\t\n\t\n" + SEGMENT.format(200)
BIOPAC = "take.acq\n4 msec/sample\n2 channels\nECG\nmV\nEMG\nmV\n"
LABCHART = "Interval=\t0.004 s\nTimeFormat=\tStartOfBlock\nDateFormat=\t\nChannelTitle=\tFlow\tCO2\n"
LABCHART += "Range=\t2.000 V\t50.0 mmHg\nUnitName=\t*\tmmHg\nTopValue=\t10.0\t56.44\n"
PAGE = "Index   time            v(in)           v(out)\n" + 60 * "-" + "\n"
EXPORTS = {
    "Rigol": (
        "X,CH1,CH2,Start,Increment,\nSequence,Volt,Volt,-6.0e-01,4.0e-03\n" + body("{n},{a:e},{b:e},"),
        ["CH1", "CH2"],
    ),
    "Rigol, no axis": ("CH1(V),CH2(V),t0 = -6.0e-01, tInc = 4.0e-03,\n" + body("{a:e},{b:e},,"), ["CH1(V)", "CH2(V)"]),
    "Keysight": ("x-axis,1,2\nsecond,Volt,Volt\n" + body("{t:+E},{a:+E},{b:+E}"), ["1", "2"]),
    "Siglent": (
        "Record Length,Analog:300\nSample Rate,1000000.0\nVertical Units,CH1:V,CH2:V,,\nModel Number,SDS1202X-E,,,\n"
        "Source,CH1,CH2\nSecond,Volt,Volt\n" + body(" {t:.9f},{a},{b}"),
        ["CH1", "CH2"],
    ),
    "Tektronix": (
        "Model,MSO2024\nSample Interval,0.004\nRecord Length,300\nProbe Attenuation,10,10\nVertical Units,V,V\n"
        "Label,,\nTIME,CH1,CH2\n" + body("{t:e},{a},{b}"),
        ["CH1", "CH2"],
    ),
    "Tektronix, settings beside the data": (
        body(",,,{t},{a},{b},", at_0="Record Length,3e2,,{t},{a},{b},", at_2="Source,CH1,,{t},{a},{b},"),
        ["column 5", "column 6"],
    ),
    "Siglent, settings beside the names": (
        "Record Length,300,,Source,CH1,CH2\nSample Interval,CH1:0.004 CH2:0.004,,Second,Volt,Volt\n"
        + body(",,,{t},{a},{b}", at_0="Vertical Units,CH1:V CH2:V,,{t},{a},{b}"),
        ["CH1", "CH2"],
    ),
    "LTspice": (
        "time\tV(a)\tV(b)\nStep Information: R=1K  (Run: 1/1)\n" + body("{t:e}\t{a:e}\t{b:e}"),
        ["V(a)", "V(b)"],
    ),
    "HOBO": (
        '"Plot Title: 7"\n"#","Date Time, GMT+02:00","Temp (S/N: 12)","RH (S/N: 12)","Stopped"\n'
        + body("{n},21.04.08 23:00:{t:06.3f},{a},{b},", at_0="{n},21.04.08 23:00:{t:06.3f},{a},{b},Logged")
        + "300,21.04.08 23:07:53.000,,,Logged\n",
        ["Temp (S/N: 12)", "RH (S/N: 12)"],
    ),
    "PicoScope": (
        "Zeit;Kanal A;Kanal B\n(ms);(V);(mV)\n\n" + body("{ms:.2f};{a:.4f};{b:.4f}").replace(".", ","),
        ["Kanal A", "Kanal B"],
    ),
    "LabVIEW": (LABVIEW + body("\t{a}\t{b}", at_9="\t{a}\t{b}\tvalve open"), ["drive", "sense"]),
    "LabVIEW, with time and decimal commas": ((LABVIEW + body("{t}\t{a}\t{b}")).replace(".", ","), ["drive", "sense"]),
    "LabVIEW, in segments": (
        LABVIEW + body("\t{a}\t{b}", 0, 200) + "\t\n" + SEGMENT.format(100) + body("\t{a}\t{b}", 200),
        ["drive", "sense"],
    ),
    "BIOPAC": (BIOPAC + "sec\tCH1\tCH2\t\n\t300\t300\t\n" + body("{t}\t{a}\t{b}\t"), ["ECG", "EMG"]),
    "BIOPAC, no time": (BIOPAC + "CH1\tCH2\t\n300\t300\t\n" + body("{a}\t{b}\t"), ["ECG", "EMG"]),
    "BIOPAC, commas": (
        BIOPAC + "milliSec,CH1,CH2,\n,300 samples,300 samples,\n" + body("{ms},{a},{b},"),
        ["ECG", "EMG"],
    ),
    "BIOPAC, cut short": (BIOPAC + "CH1\tCH2\t\n9000\t9000\t\n" + body("{a}\t{b}\t"), ["ECG", "EMG"]),
    "Empatica, dated": (
        "2020-09-13 12:26:40,2020-09-13 12:26:40\n250,250\n" + body("{a},{b}"),
        ["column 1", "column 2"],
    ),
    "a column with no name": ("time,a\n-,-,-\n" + body("{t},{a},{b}"), ["a", "column 3"]),
    "LabChart": (LABCHART + body("{t}\t{a}\t{b}", at_5="{t}\t{a}\t{b}\t#* Baseline"), ["Flow", "CO2"]),
    "LabChart, no time": (LABCHART + body("{a}\t{b}"), ["Flow", "CO2"]),
    "Empatica": ("1600000000.0, 1600000000.0\n250.0, 250.0\n" + body("{a},{b}"), ["column 1", "column 2"]),
    "OpenBCI, from its card": (
        "%Sample Rate = 250 Hz\n"
        + body("{n},{a},{b}", **{f"at_{n}": "{n},{a},{b},0.01,0.9,0.4" for n in range(3, N, 10)}),
        UNNAMED,
    ),
    "Mind Monitor": (
        "TimeStamp,TP9,AF7,HeadBandOn,Battery,Elements\n2025-07-01 14:55:59.830,,,,,/muse/event/connected\n"
        + body(row := "2025-07-01 14:56:{t:06.3f},{a},{b},1,85.00", at_70=row + "\n2025-07-01 14:56:00.281,,,,,/blink"),
        ["TP9", "AF7"],
    ),
    "ngspice": (
        "Transient Analysis\n"
        + PAGE
        + body(row := "{n}\t{t:e}\t{a:e}\t{b:e}\t", 0, 55)
        + "\f\n"
        + PAGE
        + body(row, 55),
        ["v(in)", "v(out)"],
    ),
    "a logger": (
        '"TOA5","CR1000","1234"\n"TIMESTAMP","RECORD","Wind","Tilt"\n"TS","RN","m/s","Deg"\n"","","Smp","Avg"\n'
        + body('"2024-03-01 12:00:{t:06.3f}",{n},{a},{b}').replace('.000"', '"'),
        ["Wind", "Tilt"],
    ),
    "remarks and a footer": (
        "time,a,b\n"
        + body("{t},{a},{b}", at_4="Paused\n{t},{a},{b}", at_9="0.035,blink\n{t},{a},{b}")
        + "Max,3.25,2.5\n",
        ["a", "b"],
    ),
    "a pulse train with no name": (body("{t} {a} {b}"), UNNAMED),
    "settings above their values": ("Start,Interval (ms)\n0,4\na,b\n" + body("{a},{b}"), ["a", "b"]),
}


def saved(folder, text):
    (folder / "data.txt").write_bytes(text.encode())
    return folder / "data.txt"


@pytest.mark.parametrize("maker", EXPORTS)
def test_an_export_keeps_its_names_rate_and_every_other_cell(tmp_path, maker):
    text, names = EXPORTS[maker]
    signal = open_signal(saved(tmp_path, text))
    assert (signal.names, signal.rate) == (names, 250)
    np.testing.assert_array_equal(signal.read(), BOTH)
    write_copy(copy := tmp_path / "copy.txt", [(signal, [BOTH + np.outer(np.arange(N) == 9, [0, 1])])])
    assert open_signal(copy).read()[9, 1] == pytest.approx(SENSE[9] + 1)
    assert sum(old != new for old, new in zip(text.splitlines(), copy.read_text().splitlines(), strict=True)) == 1


def test_a_listed_channel_is_also_known_by_its_heading(tmp_path):
    assert open_signal(f"{saved(tmp_path, EXPORTS['BIOPAC'][0])}:CH2").names == ["EMG"]


@pytest.mark.parametrize(
    ("line", "rate"),
    [
        ("Sample Rate,2.5 MSa/s", 2.5e6),
        ("# fs = 44,100 Hz", 44100),
        ("sampling_rate_hz: 512", 512),
        ('# {"sampling rate": 1000, "resolution": [4, 16]}', 1000),
        ("2000 samples/sec", 2000),
        ("Sample Interval,CH1:0.0000020", 5e5),
        ("Sampling period (ms): 8", 125),
        ("dt=20us", 5e4),
        ("Delta_X\t0.003906", 256),
        ("Epoch Period (hh:mm:ss) 00:01:00", 1 / 60),
        ("Confidence interval: 95", None),
        ("Notch: 50 Hz", None),
        ("Heart rate: 60", None),
    ],
)
def test_a_stated_rate(tmp_path, line, rate):
    assert open_signal(saved(tmp_path, f"{line}\na,b\n" + body("{a},{b}"))).rate == pytest.approx(rate)


@pytest.mark.parametrize("rail", [N, 270])
def test_a_railed_channel_is_a_signal_and_slow_sensors_are_none(tmp_path, rail):
    lines = (f"{n % 256}, {b}, {187500.0 if n < rail else b}, 0.04, {n // 10 / 50}, 0.0\n" for n, b in enumerate(SENSE))
    assert open_signal(saved(tmp_path, "".join(lines))).names == UNNAMED


def test_settings_above_a_single_channel_are_not_its_names(tmp_path):
    text = "Record Length,Analog:300\nVertical Scale,CH1: 0.05\nHorizontal Scale, 0.1\nSecond,Volt\n" + body("{t},{b}")
    assert open_signal(saved(tmp_path, text)).names == ["Volt"]


@pytest.mark.parametrize("clock", ["{n}", "2024-03-01 12:{n:02}"])
def test_a_rising_temperature_is_not_the_time(tmp_path, clock):
    text = "time,T,p\n" + "".join(f"{clock.format(n=n)},{80 - 60 * 0.9**n:.2f},{n % 3}\n" for n in range(40))
    assert open_signal(saved(tmp_path, text)).names == ["T", "p"]


@pytest.mark.parametrize(
    ("first", "message"),
    [
        ("2024-03-01,", "missing sample .* line 2"),
        ("2024-03-01,inf", "value inf"),
        ('2024-03-01,1.5,"a\nb"', "several lines"),
    ],
)
def test_a_flawed_first_row_is_not_taken_for_the_header(tmp_path, first, message):
    with pytest.raises(AdaptiveError, match=message):
        open_signal(saved(tmp_path, f"day,v\n{first}\n2024-03-02,2.5\n2024-03-03,0.5\n")).read()


def test_an_interval_with_no_unit_yields_to_the_time_column(tmp_path):
    assert open_signal(saved(tmp_path, "Interval: 4\ntime,v\n" + body("{t},{b}"))).rate == 250


def test_a_first_row_of_0_and_1_is_a_heading_only_if_the_time_starts_again(tmp_path):
    lengths = [len(open_signal(saved(tmp_path, "0,1\n" + body("{t},{b}", start))).read()) for start in (0, 1)]
    assert lengths == [N, N]


def test_a_remark_on_a_missing_sample_makes_no_event_of_it(tmp_path):
    text = "day,sales,note\n" + "".join(f"2024-03-{n:02},{',closed' if n == 9 else n % 4}\n" for n in range(1, 29))
    (block,) = open_signal(saved(tmp_path, text)).blocks(gaps=True)
    assert (len(block), np.flatnonzero(np.isnan(block)).tolist()) == (28, [8])


@pytest.mark.parametrize(
    ("text", "message", "option", "first"),
    [
        ("a\tb\n1\t1,234\n2\t2,345\n", "--decimal comma", {"decimal": "comma"}, [1, 1.234]),
        ("a\tb\n1\t1,234\n2\t2,345\n", "--decimal point", {"decimal": "."}, [1, 1234]),
        ("t,v\n0,25,1,5\n0,5,2,5\n", "--decimal point", {"decimal": "."}, [25, 1, 5]),
        ("a~b\n1.5~2\n3~4\n", "--separator", {"separator": "~"}, [1.5, 2]),
        ("12\nvolts\n1.5\n2.5\n0.5\n", "--skip 2", {"skip": 2}, [1.5]),
    ],
)
def test_the_message_names_the_option_that_settles_it(tmp_path, text, message, option, first):
    with pytest.raises(AdaptiveError, match=message):
        open_signal(saved(tmp_path, text)).read()
    assert open_signal(tmp_path / "data.txt", **option).read()[0].tolist() == first


def test_options_overrule_what_a_table_seems_to_show(tmp_path):
    assert open_signal(saved(tmp_path, "3,25\n4,5\n"), decimal=",").read().tolist() == [[3.25], [4.5]]
    assert len(open_signal(saved(tmp_path, "0,1,2\n" + body("{a},{b},{b}")), skip=0).read()) == N + 1
    path = saved(tmp_path, "uptime,T,v\n" + body("{ms},{t},{b}"))
    assert (open_signal(path, time="uptime:ms").names, open_signal(path, time="1:ms").rate) == (["T", "v"], 250)
    assert (open_signal(path, time="none").names, open_signal(path, time="none").rate) == (["uptime", "T", "v"], None)


def random_table(seed):
    """Its text, and the samples and the rate that it holds."""
    pick, rng = random.Random(seed).choice, np.random.default_rng(seed)
    separator, ending, rate = pick([",", ", ", ";", "\t", "|", "  "]), pick(["\n", "\r\n", "\r"]), pick([4, 250, 1024])
    decimal, quote = "." if "," in separator else pick(".,"), pick(["", "", '"'])
    count, width, form = pick([20, 150]), pick([1, 2, 5]), pick([".2f", "+.4e", "g"])
    cells = [[f"{value:{form}}" for value in row] for row in rng.normal(size=(count, width)) * pick([1e-1, 40, 1e5])]
    clock = pick([None, "{:.7f}", "2024-03-01T12:00:{:09.6f}"])
    names = ["time"] * bool(clock) + [f"ch{n}" for n in range(width)]
    lines = pick([[], ["# made by logger 2.1"], ["Bench run", ""], [f"Operator:{separator}J. Müller", "Gain = 12"]])
    lines += [f"# Sample rate: {rate} Hz"] * (not clock) + [separator.join(names)]
    for n, row in enumerate(cells):
        row = [clock.format(n / rate), *row] if clock else row
        row = [quote + cell.replace(".", decimal) + quote for cell in row]
        extra = [pick(["note", '"a, b; c"'])] if len(row) > 1 and n % 11 == 5 else []
        lines += [separator.join(row + extra), *pick([[]] * 20 + [[""], ['# 5" further']])]
    return pick(["", "\ufeff"]) + ending.join(lines) + pick(["", ending]), np.array(cells, float), rate


@pytest.mark.parametrize("seed", range(40))
def test_a_random_table_is_read_right_and_only_what_is_cleaned_changes(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(rows, "BATCH_BYTES", 2000)
    text, samples, rate = random_table(seed)
    signal = open_signal(saved(tmp_path, text))
    assert (signal.names, signal.rate) == ([f"ch{n}" for n in range(samples.shape[1])], rate)
    np.testing.assert_array_equal(signal.read(), samples)
    samples[5::11, -1] = 0.421875
    write_copy(copy := tmp_path / "copy.txt", [(signal, [samples])])
    np.testing.assert_array_equal(open_signal(copy).read(), samples)
    pairs = zip(text.splitlines(True), copy.read_bytes().decode().splitlines(True), strict=True)
    changed = [(old.replace("  ", " "), new) for old, new in pairs if old != new]
    assert len(changed) == len(samples[5::11])
    for old, new in changed:
        before, _, after = new.replace("0,421875", "0.421875").partition("0.421875")
        assert (old.startswith(before), old.endswith(after)) == (True, True)
