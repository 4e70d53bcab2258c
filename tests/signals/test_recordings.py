import datetime

import numpy as np
import pytest

from tfboundary import data
from tfboundary.auditing.features import features_of
from tfboundary.auditing.findings import findings
from tfboundary.auditing.repeats import Repeats
from tfboundary.classifier.explanation_picture import Painter
from tfboundary.data import InputSpec
from tfboundary.data.split import stratified_split
from tfboundary.errors import DataError

SPEC = InputSpec("series", (100, 2), "float32", rate=50, channels=("x", "y"))
NOON = datetime.datetime(2024, 5, 1, 12)


def motion(times):
    return np.stack([np.sin(2 * times), 9.8 + np.cos(3 * times)], axis=1)


def write(path, seconds=4.0, rate=50, header="time,x,y", clock="{:.3f}".format, change=str):
    times = np.arange(round(seconds * rate)) / rate
    lines = [
        f"{clock(t) + ',' if clock else ''}{x:.5f},{y:.5f}"
        for t, (x, y) in zip(times, motion(times), strict=True)
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(change("\n".join([header] * bool(header) + lines) + "\n"))
    return path


@pytest.mark.parametrize(
    "form",
    [
        {},
        {"rate": 125},
        {"header": "timestamp,X,Y", "clock": lambda t: f"{1000 * t:.0f}"},
        {"header": "Time (us),x,y", "clock": lambda t: f"{1e6 * t:.0f}"},
        {"header": "time,x,y", "clock": lambda t: str(1714564800 * 10**9 + round(t * 1e9))},
        {"clock": lambda t: (NOON + datetime.timedelta(seconds=t)).isoformat()},
        {"clock": lambda t: f"12:00:{t:06.3f}"},
        {"header": "date,time,x,y", "clock": lambda t: f"2024-05-01,{t:.3f}"},
        {"header": ""},
        {"header": "", "clock": None},
        {"header": "x,y", "clock": None},
        {"header": ",label,x,y", "clock": lambda t: f"{50 * t:.0f},walk"},
        {"change": lambda text: text.replace(",", ";").replace(".", ",")},
        {"change": lambda text: text.replace("0.500,0.84147", "0.500,")},
    ],
)
def test_a_recording_gives_the_same_windows_however_it_was_saved(tmp_path, form):
    rows = data.load(write(tmp_path / "a.csv", **form), spec=SPEC, require_labels=False)
    assert rows.sources.tolist() == [f"a.csv#t={t}.00,{t + 2}.00" for t in range(3)]
    expected = [motion(start + np.arange(100) / 50) for start in range(3)]
    np.testing.assert_allclose(rows.inputs, expected, atol=2e-3)


@pytest.mark.parametrize(
    "layout", ["{split}/{label}/{n}.csv", "{split}ing/{label}.{n}k3x.ingestion-7.csv"]
)
def test_layouts_give_labels_and_keep_a_recording_on_one_side(tmp_path, layout):
    for split, label, n in np.ndindex(2, 2, 3):
        name = layout.format(split=["train", "test"][split], label=["idle", "wave"][label], n=n)
        write(tmp_path / name, 6)
    rows = data.load(tmp_path)
    assert data.splits(tmp_path) == ("train", "test") and rows.spec == SPEC
    assert rows.labels.tolist() == ["idle"] * 15 + ["wave"] * 15
    kept, held = stratified_split(rows.labels, 0.3, 0, rows.groups)
    names = np.char.partition(rows.sources, "#")[:, 0]
    assert len(held) == 10 and set(names[kept]).isdisjoint(names[held])


def test_short_gestures_are_one_input_each(tmp_path):
    for label, seconds in (("a", 0.8), ("b", 1.2), ("c", 1.2)):
        write(tmp_path / label / "1.csv", seconds, header="x,y", clock=None)
    rows = data.load(tmp_path)
    assert rows.sources.tolist() == ["a/1.csv", "b/1.csv", "c/1.csv"] and rows.spec.rate is None
    padded = motion((np.arange(60) - 10).clip(0, 39) / 50)
    np.testing.assert_allclose(rows.inputs[0], padded, atol=1e-4)
    assert data.load(tmp_path, window=20).sources[1] == "a/1.csv#row=11-30"


def test_no_window_spans_a_pause(tmp_path):
    path = write(tmp_path / "a.csv", clock=lambda t: f"{t + 1e6 * (t >= 2):.3f}")
    sources = data.prepare(path, SPEC).sources.tolist()
    assert sources == ["a.csv#t=0.00,2.00", "a.csv#t=1000002.00,1000004.00"]


def test_a_model_reads_loose_recordings_and_a_lone_new_class(tmp_path):
    write(tmp_path / "loose/a.csv", 2), write(tmp_path / "loose/b.csv", 2)
    assert len(data.load(tmp_path / "loose", spec=SPEC, require_labels=False)) == 2
    with pytest.raises(DataError, match="several tables"):
        data.load(tmp_path / "loose")
    write(tmp_path / "new/wave/a.csv", 2)
    assert data.load(tmp_path / "new", spec=SPEC).labels.tolist() == ["wave"]


@pytest.mark.parametrize(
    ("form", "message"),
    [
        ({"change": lambda text: ""}, "is empty"),
        ({"change": lambda text: text[:-10]}, "line 201, has 2 cells"),
        ({"header": "time,x,z"}, "lacks columns .* 'y'"),
        ({"clock": lambda t: f"{t % 1:.2f}"}, "line 52, has a time"),
        ({"change": lambda text: text.replace("0.84147", "oops")}, "line 27.*'oops'"),
        ({"seconds": 0.2}, "is shorter than"),
        ({"header": "time_s,x,y", "clock": lambda t: f"{1000 * t:.0f}"}, "has 0.05 readings"),
    ],
)
def test_a_bad_recording_is_named(tmp_path, form, message):
    write(tmp_path / "a/good.csv"), write(tmp_path / "b/bad.csv", **form)
    with pytest.raises(DataError, match=f"b/bad.csv {message}"):
        data.load(tmp_path, spec=SPEC)
    assert set(data.load(tmp_path, spec=SPEC, skip_unreadable=True).labels) == {"a"}


def test_a_model_of_bare_windows_takes_a_long_array_or_a_window_a_row(tmp_path):
    spec, long = InputSpec.of((20, 2), "float32"), motion(np.arange(40.0))
    assert spec.kind == "array"
    rows = data.prepare(long, spec)
    assert rows.sources.tolist() == ["#row=1-20", "#row=11-30", "#row=21-40"]
    np.testing.assert_allclose(rows.inputs[1], long[10:30], rtol=1e-6)
    np.savetxt(tmp_path / "flat.csv", rows.inputs.reshape(3, -1), delimiter=",")
    flat = data.load(tmp_path / "flat.csv", spec=spec, require_labels=False)
    np.testing.assert_array_equal(flat.inputs, rows.inputs)


def test_each_channel_is_drawn_on_its_own_scale():
    spec = InputSpec.of((20, 2), "float32")
    x, painter = motion(np.arange(20.0)), Painter(spec, [])
    plain, scaled, flat = (np.asarray(painter.input(x * [1, k], 64)) for k in (1, 1024, 0))
    assert (plain == scaled).all()
    assert (plain[:30] == flat[:30]).all() and (plain[34:] != flat[34:]).any()


def test_the_audit_finds_a_wrong_label_wherever_in_the_motion_windows_start():
    random, labels = np.random.default_rng(0), np.arange(40) % 2
    turns = np.arange(64) / 64 * (3 + 6 * labels[:, None]) + random.random((40, 1))
    x = (np.sin(2 * np.pi * turns)[..., None] + random.normal(0, 0.1, (40, 64, 2))).astype("f4")
    given = data.Examples(x, np.r_[1, labels[1:]], InputSpec.of((64, 2), "f4"))
    found = findings(Repeats.among({"train": given}), features_of([given]))
    assert [(each["source"], each["suggested"]) for each in found["suspects"]] == [("row 0", 0)]


def test_a_fault_that_every_recording_has_is_the_one_named(tmp_path):
    for label in "ab":
        write(tmp_path / label / "1.csv", change=lambda text: text.replace("0.84147", "oops"))
    with pytest.raises(DataError, match=r"(?s)None of the 2.*'oops'"):
        data.load(tmp_path)
