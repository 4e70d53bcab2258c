import dataclasses
import datetime
import functools
import itertools
import json

import cbor2
import numpy as np
import pandas as pd
import pytest

from tfboundary import data
from tfboundary.auditing.features import features_of
from tfboundary.auditing.findings import findings
from tfboundary.auditing.repeats import Repeats
from tfboundary.classifier.explanation_picture import Painter
from tfboundary.data import InputSpec
from tfboundary.data.inputs import labelled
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


def reordered(order):
    def change(text):
        header, *rows = text.splitlines()
        return "\n".join([header, *(rows[at] for at in order)])

    return change


@pytest.mark.parametrize(
    "form",
    [
        {"change": reordered([*range(20), *range(80, 140), *range(20, 80), *range(140, 200)])},
        {"change": reordered(range(199, -1, -1))},
        {"change": reordered(np.random.default_rng(0).permutation(200))},
        {
            "header": "timestamp,x,y",
            "clock": lambda t: round(50 * t) // 5 * 100 + round(50 * t) % 5,
        },
        {
            "header": "timestamp,x,y",
            "clock": lambda t: round(50 * t) // 40 * 800 + round(50 * t) % 40,
        },
        {"header": "time_ms,x,y", "clock": lambda t: round(50 * t) // 10 * 200},
    ],
)
def test_times_out_of_order_or_in_bursts(tmp_path, form):
    clock = form.get("clock", "{:.3f}".format)
    path = write(tmp_path / "a.csv", **{**form, "clock": lambda t: str(clock(t))})
    expected = [motion(start + np.arange(100) / 50) for start in range(3)]
    np.testing.assert_allclose(data.prepare(path, SPEC).inputs, expected, atol=2e-3)


@pytest.mark.parametrize("header", ["time,T,S", "time,NS,rise_time", "t,T,ms"])
def test_only_the_time_column_is_dropped(tmp_path, header):
    write(tmp_path / "a/1.csv", header=header), write(tmp_path / "b/1.csv", header=header)
    rows = data.load(tmp_path)
    assert (rows.spec.channels, rows.spec.rate) == (tuple(header.split(",")[1:]), 50)


@pytest.mark.parametrize(
    "layout",
    [
        "{label}/2024-01-0{n}_10-00-00/{sensor}.csv",
        "{label}/take{n}_{sensor}.csv",
        "{label}-2024-01-0{n}/{sensor}.csv",
    ],
)
def test_a_file_for_each_sensor(tmp_path, layout):
    for label, n in itertools.product(["idle", "wave"], [1, 2]):
        path = functools.partial(layout.format, label=label, n=n)
        write(tmp_path / path(sensor="Accelerometer"), 5, rate=100)
        # It starts a second late, and at half the rate.
        late = reordered(range(50, 250))
        write(tmp_path / path(sensor="Gyroscope"), 5, header="time,y,x", change=late)
        if "take" not in layout:
            (tmp_path / path(sensor="Metadata")).write_text("device,version\nphone,3\n")
            (tmp_path / path(sensor="Battery")).write_text("time,level\n0,0.9\n3,0.8\n")
    rows = data.load(tmp_path, window=2)
    channels = "Accelerometer x", "Accelerometer y", "Gyroscope y", "Gyroscope x"
    assert (rows.spec.channels, rows.spec.rate) == (channels, 100)
    assert rows.labels.tolist() == ["idle"] * 6 + ["wave"] * 6 and len(set(rows.groups)) == 4
    expected = np.tile(motion(1 + np.arange(200) / 100), 2)
    np.testing.assert_allclose(rows.inputs[0], expected, atol=2e-3)
    np.testing.assert_array_equal(data.load(tmp_path, spec=rows.spec).inputs, rows.inputs)


def test_a_takes_own_folder_and_its_notes_are_no_classes(tmp_path):
    for label, n in itertools.product(["idle", "wave"], [1, 2]):
        write(tmp_path / f"{label}/Take {n}/Raw Data.csv", 2)
        for name in "device", "time":
            write(tmp_path / f"{label}/Take {n}/meta/{name}.csv", 0.04)
    rows = data.load(tmp_path)
    assert rows.labels.tolist() == ["idle", "idle", "wave", "wave"]
    assert rows.sources[0] == "idle/Take 1/Raw Data.csv"


def test_one_log_with_a_label_on_each_row(tmp_path):
    times = np.arange(100) / 50
    stretches = [(1, "sit", 0), (1, "", 2), (1, "walk", 4), (2, "walk", 0)]
    log = pd.concat(
        pd.DataFrame(motion(times + n), columns=["x", "y"]).assign(
            user=user, activity=label, time=times + start
        )
        for n, (user, label, start) in enumerate(stretches)
    )
    log.to_csv(path := tmp_path / "log.csv", index=False)
    rows = data.load(path, window=2)
    assert rows.spec == dataclasses.replace(SPEC, label_column="activity")
    assert rows.sources[1] == "log.csv#t=4.00,6.00"
    for each in rows, data.load(path, spec=rows.spec), data.load(log, window=2):
        assert (each.labels.tolist(), len(set(each.groups))) == (["sit", "walk", "walk"], 3)
        np.testing.assert_allclose(each.inputs, [motion(times + n) for n in (0, 2, 3)], atol=1e-5)
    # To be classified, a log is read whole, whatever labels it has.
    log[:300].to_csv(path, index=False)
    whole = data.load(path, spec=rows.spec, require_labels=False)
    assert (len(whole), whole.labels) == (5, None)
    # So is one that is taught under a label of its own.
    taught = labelled(([path, write(tmp_path / "b.csv", 2)], ["run", "idle"]), rows.spec)
    assert taught.labels.tolist() == ["run"] * 5 + ["idle"] and taught.spec == rows.spec


def test_a_log_without_a_header_whose_rows_begin_with_the_person(tmp_path):
    stamps = 10**12 + 20_000_000 * np.arange(100)
    rows = [
        f"{user},{label},{stamp + 10**10 * n},{x},{y};"
        for n, (user, label) in enumerate([(7, "sit"), (7, "walk"), (9, "walk")])
        for stamp, (x, y) in zip(stamps, motion(np.arange(100) / 50), strict=True)
    ]
    (tmp_path / "log.txt").write_text("\n".join(rows))
    found = data.load(tmp_path / "log.txt", window=2, label_column="column 2")
    assert (found.spec.rate, found.labels.tolist()) == (50, ["sit", "walk", "walk"])
    np.testing.assert_allclose(found.inputs, [motion(np.arange(100) / 50)] * 3, atol=1e-5)


@pytest.mark.parametrize("end", ["json", "cbor"])
def test_edge_impulse_recordings_take_the_labels_of_their_list(tmp_path, end):
    values = motion(np.arange(100) / 50)
    payload = {
        "interval_ms": 20,
        "sensors": [{"name": "x"}, {"name": "y"}],
        "values": values.tolist(),
    }
    dump = cbor2.dumps if end == "cbor" else lambda take: json.dumps(take).encode()
    (tmp_path / "training").mkdir()
    labels = {f"training/old.{n}k.{end}": label for n, label in enumerate(["idle", "wave", "wave"])}
    for name in labels:
        (tmp_path / name).write_bytes(dump({"payload": payload}))
    files = [{"path": p, "category": "training", "label": {"label": y}} for p, y in labels.items()]
    (tmp_path / "info.labels").write_text(json.dumps({"version": 1, "files": files}))
    rows = data.load(tmp_path)
    assert (rows.spec, rows.labels.tolist()) == (SPEC, ["idle", "wave", "wave"])
    np.testing.assert_allclose(rows.inputs[0], values, atol=1e-5)


def test_readings_in_a_frame_are_matched_by_name_and_resampled():
    times = np.arange(199) / 100
    frame = pd.DataFrame({"y": motion(times)[:, 1], "time": times, "x": motion(times)[:, 0]})
    np.testing.assert_allclose(data.prepare(frame, SPEC).inputs, [motion(times[::2])], atol=1e-5)
    with pytest.raises(DataError, match=r"lacks columns.*'x'"):
        data.prepare(frame.rename(columns={"x": "z"}), SPEC)


def test_long_background_recordings_do_not_swamp_short_takes(tmp_path):
    for label, n in itertools.product(["left", "right"], range(3)):
        write(tmp_path / f"{label}/{n}.csv", 2)
    write(tmp_path / "_background_/1.csv", 22)
    rows = data.load(tmp_path, window=2)
    starts = [source.partition("=")[2] for source in rows.sources[rows.labels == "_background_"]]
    assert (len(rows), starts) == (9, ["0.00,2.00", "10.00,12.00", "20.00,22.00"])
