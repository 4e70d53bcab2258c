import contextlib
import io
import os
import shutil
import struct
import sys
import tarfile
import tracemalloc
import zipfile
import zlib

import numpy as np
import pytest
from PIL import Image

from tfboundary.data import InputSpec, disk, limits, load, prepare, splits
from tfboundary.errors import DataError

RGB = InputSpec("image", (4, 4, 3), "uint8")


def encoded(image=None, kind="PNG", **options):
    (image or Image.new("RGB", (6, 6), (10, 20, 30))).save(content := io.BytesIO(), kind, **options)
    return content.getvalue()


def write(root, names, content=None):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(encoded() if content is None else content)
    return root


@pytest.mark.parametrize(
    ("names", "expected_splits", "labels"),
    [
        (["猫/a.PNG", "007/b.png", "e\u0301/c.jpg"], (), ["007", "é", "猫"]),
        (["greek/alpha/1.png", "latin/alpha/1.png"], (), ["greek/alpha", "latin/alpha"]),
        (["greek/alpha/1.png"], (), ["greek/alpha"]),
        (["train/a/1.png", "val/b/1.png", "Test/c/1.png"], ("train", "validation", "test"), ["a"]),
        (["set/seg_train/a/1.png", "set/seg_test/b/1.png"], ("train", "test"), ["a"]),
        (["test/a/1.png"], ("test",), ["a"]),
        (["car/1.png", "train/1.png"], (), ["car", "train"]),
        (["train/1.png"], (), ["train"]),
        (["a/1.png", "a/._1.png", "a/Thumbs.db", ".git/2.png", "__MACOSX/a/3.png"], (), ["a"]),
    ],
)
def test_layouts(tmp_path, names, expected_splits, labels):
    assert splits(write(tmp_path, names)) == expected_splits
    assert load(tmp_path).labels.tolist() == labels


def test_ignored_files_are_named(tmp_path, caplog):
    examples = load(write(tmp_path, ["a/1.png", "a/2.txt", "loose.png", "README"]))
    assert examples.sources.tolist() == ["a/1.png"]
    assert "a/2.txt" in caplog.text and "loose.png" in caplog.text and "README" not in caplog.text


def test_linked_folders_are_followed_but_not_in_circles(tmp_path):
    write(tmp_path, ["data/a/1.png", "elsewhere/1.png"])
    os.symlink(tmp_path / "elsewhere", tmp_path / "data/b")
    os.symlink(tmp_path / "data", tmp_path / "data/a/loop")
    assert load(tmp_path / "data").labels.tolist() == ["a", "b"]


def test_photos_without_labels(tmp_path):
    write(tmp_path, ["1.png", "2.png"])
    for source, names in [(tmp_path, ["1.png", "2.png"]), (tmp_path / "2.png", ["2.png"])]:
        examples = load(source, "test", spec=RGB, require_labels=False)
        assert (examples.labels, examples.sources.tolist()) == (None, names)
        with pytest.raises(DataError, match="no label"):
            load(source)


@pytest.mark.parametrize(
    ("image", "kind", "colour"),
    [
        (Image.new("L", (9, 7), 90), "JPEG", (90, 90, 90)),
        (Image.new("1", (9, 7), 1), "PNG", (255, 255, 255)),
        (Image.new("RGB", (9, 7), (51, 102, 0)).convert("P"), "GIF", (51, 102, 0)),
        (Image.new("RGB", (9, 7), (200, 100, 50)), "BMP", (200, 100, 50)),
        (Image.new("RGB", (9, 7), (200, 100, 50)), "WEBP", (200, 100, 50)),
        (Image.new("RGBA", (9, 7), (0, 100, 0, 51)), "PNG", (204, 224, 204)),
        (Image.new("LA", (9, 7), (0, 0)), "PNG", (255, 255, 255)),
        (Image.new("CMYK", (9, 7), (255, 0, 0, 0)), "JPEG", (0, 255, 255)),
        (Image.new("I;16", (9, 7), 0x4000), "PNG", (64, 64, 64)),
        (Image.new("F", (9, 7), 0.2), "TIFF", (51, 51, 51)),
    ],
)
def test_formats_and_modes(tmp_path, image, kind, colour):
    write(tmp_path, ["a/1.jpg"], encoded(image, kind))
    np.testing.assert_allclose(
        load(tmp_path, spec=RGB).inputs[0], np.full(RGB.shape, colour), atol=2
    )


def test_exif_rotation(tmp_path):
    upright = np.arange(24, dtype=np.uint8).reshape(6, 4)
    exif = Image.Exif()
    exif[0x0112] = 6  # To be turned clockwise.
    write(tmp_path, ["a/1.png"], encoded(Image.fromarray(np.rot90(upright)), exif=exif))
    np.testing.assert_array_equal(load(tmp_path).inputs[0], upright[..., None])


@pytest.mark.parametrize("size", [(48, 64), (5, 3)])
def test_resize_is_the_documented_filter(size):
    def weights(old, new):
        scale = old / new
        offsets = np.arange(old) + 0.5 - (np.arange(new)[:, None] + 0.5) * scale
        triangle = np.maximum(0, 1 - np.abs(offsets) / max(scale, 1))
        return triangle / triangle.sum(axis=1, keepdims=True)

    pixels = np.random.default_rng(0).integers(256, size=(*size, 3), dtype=np.uint8)
    grey = np.rint(pixels @ [0.299, 0.587, 0.114])
    expected = np.rint(weights(size[0], 7) @ np.rint(grey @ weights(size[1], 9).T))
    resized = prepare(pixels, InputSpec("image", (7, 9), "uint8")).inputs[0]
    np.testing.assert_allclose(resized, expected, atol=1)


def test_size_and_channels_follow_the_data(tmp_path):
    write(tmp_path, ["a/1.png"], encoded(Image.new("L", (20, 5))))
    assert load(tmp_path).spec.shape == (5, 20, 1)
    write(tmp_path, ["a/2.png"], encoded(Image.new("RGB", (5, 20))))
    assert load(tmp_path).spec.shape == (10, 10, 3)
    write(tmp_path, ["a/3.png", "a/4.png", "a/5.png"], encoded(Image.new("L", (640, 480))))
    assert load(tmp_path).spec.shape == (224, 224, 3)
    assert load(tmp_path, image_size=(3, 4)).inputs.shape == (5, 3, 4, 3)
    with pytest.raises(DataError, match="image_size"):
        load(tmp_path, image_size=0)


def test_unreadable_files_are_listed_and_skipped_only_on_request(tmp_path, caplog):
    noise = encoded(Image.effect_noise((64, 64), 50), "JPEG")
    header = b"IHDR" + struct.pack(">II5B", 20000, 20000, 8, 0, 0, 0, 0)
    huge = encoded()[:12] + header + struct.pack(">I", zlib.crc32(header)) + encoded()[33:]
    faults = {
        "a/empty.png": (b"", "is empty"),
        "a/cut.jpg": (noise[: len(noise) // 2], "is truncated"),
        "a/page.jpg": (b"<html>", "is not a JPEG"),
        "a/huge.png": (huge, "has more than the limit"),
    }
    for name, (content, _) in faults.items():
        write(tmp_path, [name], content)
    with pytest.raises(DataError, match="skip_unreadable") as raised:
        load(write(tmp_path, ["b/good.png"]))
    examples = load(tmp_path, skip_unreadable=True)
    assert (len(examples), examples.labels.tolist()) == (1, ["b"])
    for name, (_, fault) in faults.items():
        assert f"{name} {fault}" in str(raised.value) and f"{name} {fault}" in caplog.text


def test_large_sets_stay_on_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(disk, "IN_MEMORY_BYTES", 0)
    for n in range(200):
        write(tmp_path, [f"a/{n:03}.png"], encoded(Image.new("RGB", (2, 2), (n, 0, 0))))
    tracemalloc.start()
    examples = load(tmp_path, image_size=224)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 * 224 * 224 * 3 / 3
    assert examples.inputs.shape == (200, 224, 224, 3)
    for rows in [slice(3, 20, 4), slice(195, 300), slice(0), np.array([7, 199, 7, -2]), 5]:
        np.testing.assert_array_equal(examples.inputs[rows][..., 9, 9, 0], np.arange(200)[rows])
    with pytest.raises(IndexError):
        examples.inputs[np.array([200])]
    assert prepare(examples, examples.spec).inputs is examples.inputs


@pytest.mark.parametrize(
    "text",
    [
        "path,label\nimg/1.png,007\nimg\\2.png,NA\n",
        "img/1.png;007\nimg/2.png;NA\n",
        "breed,file\n007,{root}/img/1.png\nNA,{root}/img/2.png\n",
    ],
)
def test_csv_of_path_and_label(tmp_path, text):
    write(tmp_path, ["img/1.png", "img/2.png"])
    (tmp_path / "list.csv").write_text(text.format(root=tmp_path))
    examples = load(tmp_path / "list.csv")
    assert (examples.labels.tolist(), examples.inputs.shape) == (["007", "NA"], (2, 6, 6, 3))
    assert examples.sources[1] in ("img/2.png", "2.png")
    (tmp_path / "img/2.png").unlink()
    with pytest.raises(DataError, match=r"2\.png cannot be opened"):
        load(tmp_path / "list.csv")


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "bztar", "xztar"])
@pytest.mark.parametrize("top", ["", "train/"])
def test_archive_equals_its_folder(tmp_path, kind, top):
    write(tmp_path / "set", [f"{top}猫/1.png", f"{top}b/x/1.png", f"{top}b/.DS_Store", "LICENSE"])
    archive = shutil.make_archive(tmp_path / "packed", kind, tmp_path, "set")
    packed, plain = load(archive), load(tmp_path / "set")
    assert splits(archive) == splits(tmp_path / "set")
    assert packed.labels.tolist() == plain.labels.tolist() == ["b/x", "猫"]
    assert packed.sources.tolist() == plain.sources.tolist()
    np.testing.assert_array_equal(packed.inputs, plain.inputs)


@pytest.mark.parametrize("name", ["../a/1.png", "/a/1.png", "a\\..\\..\\1.png"])
def test_names_outside_the_archive_are_refused(tmp_path, name):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr(name, encoded())
    with pytest.raises(DataError, match="outside the archive"):
        load(tmp_path / "a.zip")


def test_links_in_an_archive_are_not_followed(tmp_path):
    write(tmp_path, ["set/a/1.png", "private.png"])
    os.symlink(tmp_path / "private.png", tmp_path / "set/a/2.png")
    assert len(load(shutil.make_archive(tmp_path / "packed", "tar", tmp_path, "set"))) == 1


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_expansion_is_bounded(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(limits, "FREE_ARCHIVE_BYTES", 0)
    write(tmp_path / "set", ["a/1.png"], bytes(2**21))
    with pytest.raises(DataError, match="times its size"):
        load(shutil.make_archive(tmp_path / "packed", kind, tmp_path / "set"))


def test_tar_cut_between_members_is_refused(tmp_path):
    write(tmp_path, ["set/a/1.png", "set/b/1.png"])
    path = shutil.make_archive(tmp_path / "packed", "tar", tmp_path, "set")
    with tarfile.open(path) as archive:
        os.truncate(path, archive.getmember("set/b").offset)
    with pytest.raises(DataError, match="truncated"):
        load(path)


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
def test_fuzzed_archives_give_examples_or_our_error(tmp_path, kind):
    write(tmp_path, ["set/a/1.png", "set/b/1.png"])
    path = tmp_path / shutil.make_archive(tmp_path / "packed", kind, tmp_path, "set")
    content, rng = np.frombuffer(path.read_bytes(), np.uint8), np.random.default_rng(0)
    for _ in range(150):
        mutant = content.copy()
        mutant[rng.integers(len(mutant), size=2)] = rng.integers(256, size=2)
        path.write_bytes(mutant.tobytes())
        with contextlib.suppress(DataError):
            assert len(load(path)) <= 2


@pytest.mark.parametrize("ending", ["ppm", "avif", "jp2", "tga", "pcx", "heic"])
def test_whatever_pillow_decodes(tmp_path, ending):
    (tmp_path / "a").mkdir()
    image, path = Image.new("RGB", (16, 16), (200, 100, 50)), tmp_path / f"a/1.{ending}"
    if ending == "heic":
        pytest.importorskip("pillow_heif").from_pillow(image).save(path)
    else:
        image.save(path)
    np.testing.assert_allclose(load(tmp_path).inputs[0], np.asarray(image), atol=4)


def test_heic_without_its_extra_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(DataError, match="pip install pillow-heif"):
        load(write(tmp_path, ["a/1.heic"], b"\0\0\0\x18ftypheic" + bytes(20)))


def test_a_bad_exif_tag_costs_neither_the_photo_nor_its_turn(tmp_path):
    turn, resolution = (0x112, 3, 1, b"\x08"), (0x11A, 2, 3, b"72")
    tags = b"".join(struct.pack("<HHI4s", *tag) for tag in (turn, resolution))
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + tags + bytes(4)
    upright = np.arange(24, dtype=np.uint8).reshape(6, 4)
    write(tmp_path, ["a/1.png"], encoded(Image.fromarray(np.rot90(upright, -1)), exif=exif))
    np.testing.assert_array_equal(load(tmp_path).inputs[0], upright[..., None])


@pytest.mark.parametrize(
    ("top", "is_faded"), [(255, True), (4095, True), (65535, False), (2**24, True)]
)
def test_deep_pictures_that_lose_their_contrast_are_named(tmp_path, caplog, top, is_faded):
    ramp = np.linspace(0, top, 64).astype(np.int32).reshape(8, 8)
    load(write(tmp_path, ["a/1.tif"], encoded(Image.fromarray(ramp), "TIFF")))
    assert ("16-bit" in caplog.text and "a/1.tif" in caplog.text) == is_faded
