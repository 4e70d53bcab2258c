import base64
import io
import re
from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_digits
from sklearn.metrics import confusion_matrix
from sklearn.neighbors import KNeighborsClassifier

from tests.fakes import FakeClassifier, examples_of, flatten
from tfboundary.data.examples import Examples
from tfboundary.data.spec import Column, InputSpec
from tfboundary.errors import BoundaryError, DataError
from tfboundary.report import write_report


class Node:
    def __init__(self, tag, attributes):
        self.tag, self.attributes, self.children = tag, dict(attributes), []

    def all(self, *tags):
        nodes = [child for child in self.children if isinstance(child, Node)]
        return [d for n in nodes for d in [n] * (not tags or n.tag in tags) + n.all(*tags)]

    def section(self, name):
        return next(node for node in self.all("section") if node.attributes["id"] == name)

    @property
    def text(self):
        return " ".join(" ".join(getattr(c, "text", c) for c in self.children).split())


class Parser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.open = [Node("", {})]

    def handle_starttag(self, tag, attributes):
        self.open[-1].children.append(node := Node(tag, attributes))
        if tag not in ("meta", "link", "img"):
            self.open.append(node)

    def handle_endtag(self, tag):
        assert self.open.pop().tag == tag

    def handle_data(self, data):
        self.open[-1].children.append(data)


def report(folder, model, examples, **extras):
    write_report(model, examples, folder / "report.html", **extras)
    parser = Parser()
    parser.feed((folder / "report.html").read_text("utf-8"))
    (page,) = parser.open
    return page


def on_a_line(values, labels, **extras):
    return examples_of(np.array(values, np.float32)[:, None], labels, **extras)


@pytest.fixture(scope="module")
def digits(tmp_path_factory):
    data = load_digits()
    x, y = data.images.astype(np.uint8), data.target.copy()
    y[3] = 6  # A wrong label that is also stored.
    training, test = examples_of(x[:800], y[:800]), examples_of(x[1500:], y[1500:])
    model = FakeClassifier(training, rows=np.arange(30), temperature=4.0)
    page = report(tmp_path_factory.mktemp("digits"), model, test, train_data=training)
    oracle = KNeighborsClassifier(1).fit(flatten(x[:30]), y[:30])
    nearest = oracle.kneighbors(flatten(x[1500:]))[1][:, 0]
    return page, model, test, nearest, y[nearest]


def test_figures_match_scikit_learn(digits):
    page, _, test, _, answers = digits
    assert f"Error {np.mean(answers != test.labels):.2%}" in page.section("headline").text
    expected = confusion_matrix(test.labels, answers)
    rows = page.section("confusion").all("table")[0].all("tr")[1:]
    assert [[int(cell.text or 0) for cell in row.all("td")] for row in rows] == expected.tolist()
    recalls = [item.text.split() for item in page.section("recall").all("li")]
    shares = [float(share.rstrip("%")) / 100 for _, share, *_ in recalls]
    truth = (expected.diagonal() / expected.sum(axis=1))[[int(words[0]) for words in recalls]]
    assert len(shares) == 10 and shares == sorted(shares) == pytest.approx(truth, abs=6e-4)


def test_each_stored_example_has_its_tally(digits):
    page, _, test, nearest, answers = digits
    tiles = [figure.text.split() for figure in page.section("stored").all("figure")]
    assert len(tiles) == 30
    for name, decided, share in tiles:
        mine = nearest == int(name[1:])
        assert int(decided) == mine.sum()
        if mine.any():
            right = np.mean((answers == test.labels)[mine])
            assert float(share.rstrip("%")) / 100 == pytest.approx(right, abs=6e-4)


def test_mistakes_are_the_most_confident_and_show_their_cause(digits):
    page, model, test, nearest, answers = digits
    explanations = model.explain(test)
    wrong = sorted(
        np.flatnonzero(answers != test.labels), key=lambda r: -explanations[r].confidence
    )
    cases = page.section("mistakes").all("article")
    shown = [re.search(r"row (\d+) Answer \d #(\d+)", case.text).groups() for case in cases]
    assert shown == [(str(row), str(nearest[row])) for row in wrong[:24]]
    uri = cases[0].all("img")[0].attributes["src"]
    picture = Image.open(io.BytesIO(base64.b64decode(uri.split(",")[1])))
    drawn = np.asarray(picture.resize((8, 8), Image.Resampling.NEAREST))
    assert np.allclose(drawn / 255 * 16, test.inputs[wrong[0]], atol=0.1)


def test_a_stored_wrong_label_is_exposed(digits):
    cases = [case.text for case in digits[0].section("mislabelled").all("article")]
    assert any("stored as #3 Labelled 6 row 3 Looks like 3" in case for case in cases[:3])


def test_copies_are_shown_side_by_side_and_are_not_typical(tmp_path):
    x, y = np.r_[np.arange(20), 100 + np.arange(20), 3, 104], ["a"] * 20 + ["b"] * 22
    training, test = on_a_line(x, y), on_a_line([7, 50], ["a", "a"])
    page = report(tmp_path, FakeClassifier(training, [0, 20]), test, train_data=training)
    conflict, leak, *duplicates = (case.text for case in page.section("copies").all("article"))
    assert "train a row 3 train b row 40" in conflict and "train a row 7 test a row 0" in leak
    assert len(duplicates) == 2
    suspect = page.section("mislabelled").all("article")[0]
    assert re.search(r"Labelled b row 40 Looks like a row 3 Typical b row [23]\d", suspect.text)


def test_a_label_too_long_to_pad_the_others_is_shown(tmp_path, monkeypatch):
    monkeypatch.setattr("tfboundary.data.labels._MOST_PADDED_CHARACTERS", 0)
    rows = on_a_line([0, 0, 9], ["a", "a", "b" * 70])
    copies = report(tmp_path, FakeClassifier(rows), rows).section("copies")
    assert "test a row 0 test a row 1" in copies.text


def test_the_map_marks_every_stored_example_and_keeps_classes_together(digits):
    page, _, test, *_ = digits
    assert len(page.section("map").all("title")) == 30
    paths = [p.attributes for p in page.section("map").all("path") if "class" in p.attributes]
    layers = [np.array(re.findall(r"M(\d+) (\d+)", path["d"]), int) for path in paths]
    assert list(map(len, layers)) == np.bincount(test.labels).tolist()
    points, classes = np.concatenate(layers), np.sort(test.labels)
    assert KNeighborsClassifier().fit(points, classes).score(points, classes) > 0.9


@pytest.mark.parametrize("kind", ["image", "table"])
def test_names_stay_text_and_nothing_is_fetched(tmp_path, kind):
    names = ["<script>x</script>", '"><b onclick=x>', "{{ 7*7 }}$\\x$", "</style>\udcff\x00"]
    rows = np.repeat(np.arange(4, dtype=np.float32), 12)
    labels = np.array(names, object)[rows.astype(int)]
    labels[1::12] = np.roll(names, 1)
    x, spec = rows[:, None, None] * np.ones((3, 3), np.float32), None
    if kind == "table":
        x, spec = rows[:, None], InputSpec(kind, (1,), "float32", (Column(names[1], tuple(names)),))
    examples = examples_of(x, labels, labels, spec)
    model = FakeClassifier(examples, rows=[0, 12, 24, 36])
    page = report(tmp_path, model, examples, train_data=examples)
    assert not page.all("script")
    for node in page.all():
        assert not any(name.startswith("on") for name in node.attributes)
        for link in ("src", "href"):
            assert node.attributes.get(link, "#").startswith(("#", "data:"))
    assert "url(" not in page.all("style")[0].text
    assert any("default-src 'none'" in m.attributes.get("content", "") for m in page.all("meta"))
    for section in ("stored", "confusion", "recall", "mistakes", "copies", "map"):
        assert all(name in page.section(section).text for name in names[:3])


def test_missing_parts_say_what_to_pass(tmp_path):
    examples = on_a_line([0], ["only"])
    page = report(tmp_path, FakeClassifier(examples), examples)
    assert "No input occurs twice" in page.section("copies").text
    assert "--train_data" in page.section("mislabelled").text
    assert "--history" in page.section("training").text
    assert "no mistakes" in page.section("mistakes").text
    assert "95% interval: 20.7% to 100%" in page.text


@pytest.mark.parametrize("index, trees", [("set", 1), ("tree", 1), ("forest", 5)])
def test_foreign_classes_stripped_examples_and_every_index(tmp_path, index, trees):
    x = np.arange(4, dtype=np.float32)[:, None] * np.ones(20, np.float32)
    model = FakeClassifier(examples_of(x[:2], [7, 8]), index=index, trees=trees, threshold=1.0)
    model.strip()
    test = examples_of(x, ["7", "8", "7", "new"])
    page = report(tmp_path, model, test, train_data=test)
    assert "Error 50.00%" in page.text and "lacks the class of 1 row" in page.text
    assert "Flagged unknown 50.0%" in page.text
    known, foreign = page.section("mistakes").all("article")
    assert "Answer not kept 8 #1" in known.text and "class not stored" in foreign.text


def test_rows_that_are_all_foreign_and_unknown(tmp_path):
    model = FakeClassifier(on_a_line([0, 1], [0, 1]), threshold=0.1)
    model.strip()
    assert "no row is accepted" in report(tmp_path, model, on_a_line([5, 5], [2, 2])).text


def test_curves_are_where_their_axes_say(tmp_path):
    examples = on_a_line([0, 1], [0, 1])
    history = {"loss": [4, 2, float("nan"), 1], "val_loss": [3, None], "learning_rate": [0], "x": 1}
    page = report(tmp_path, FakeClassifier(examples), examples, history=history)
    loss, rate = page.section("training").all("figure")
    assert rate.all("h3")[0].text == "Learning rate"
    ticks = {"end": {}, "middle": {}}
    for tick in loss.all("text")[:-1]:
        anchor = tick.attributes["text-anchor"]
        ticks[anchor][float(tick.attributes["y" if anchor == "end" else "x"])] = float(tick.text)
    lines = [re.findall(r"(\S+),(\S+)", line.attributes["points"]) for line in loss.all("polyline")]
    read = [[(ticks["middle"][float(x)], ticks["end"][float(y)]) for x, y in n] for n in lines]
    assert read == [[(1, 4), (2, 2), (4, 1)], [(2, 3)]]


def test_bad_arguments_leave_the_old_page(tmp_path):
    examples, path = on_a_line([0, 1], [0, 1]), tmp_path / "report.html"
    model = FakeClassifier(examples)
    path.write_text("old")
    with pytest.raises(DataError, match="no labels"):
        write_report(model, Examples(examples.inputs, None, examples.spec), path)
    with pytest.raises(DataError, match="Examples"):
        write_report(model, examples.inputs, path)
    with pytest.raises(DataError, match="one number an epoch"):
        write_report(model, examples, path, history={"loss": ["high"]})
    with pytest.raises(BoundaryError, match=r"end in \.html"):
        write_report(model, examples, tmp_path / "model.keras")
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


class NoisePhotos:
    """Rows that no codec can shrink, and that refuse to be read all at once."""

    dtype = np.dtype(np.uint8)

    def __init__(self, count):
        self.shape = (count, 112, 112, 3)
        self._pool = np.random.default_rng(0).integers(0, 256, (97, *self.shape[1:]), np.uint8)

    def __len__(self):
        return self.shape[0]

    def __getitem__(self, rows):
        rows = np.arange(len(self))[rows]
        assert len(rows) <= 1600
        return self._pool[rows % 97]


def test_many_classes_of_photos_stay_under_ten_megabytes(tmp_path):
    photos = NoisePhotos(1700)
    names = np.array([f"{n}{'&' * 300}" for n in np.arange(1700) % 700])
    examples = examples_of(photos, names, names)
    model = FakeClassifier(examples, np.arange(1600), lambda x: flatten(x[:, 0, :2, 0]))
    page = report(tmp_path, model, examples, train_data=examples)
    assert (tmp_path / "report.html").stat().st_size < 10e6
    assert "first 600 classes" in page.section("stored").text
    assert "20 of 700 classes" in page.section("confusion").text


def test_a_hundred_thousand_rows(tmp_path):
    labels = np.arange(100_000) % 10
    examples = on_a_line(labels + np.random.default_rng(0).normal(0, 0.3, len(labels)), labels)
    page = report(tmp_path, FakeClassifier(examples, np.arange(10)), examples)
    assert "100,000 rows" in page.text
    assert (tmp_path / "report.html").stat().st_size < 300_000
