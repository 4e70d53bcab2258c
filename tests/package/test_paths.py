import os
import signal
import stat
import threading
from pathlib import Path

import pytest

from tests.helpers import python
from tfboundary import paths
from tfboundary.errors import BoundaryError


def test_home_is_expanded(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    paths.write_atomically("~/new/x", b"x")
    assert (tmp_path / "new/x").read_bytes() == b"x"


@pytest.mark.parametrize("address", ["ram://bucket/x", Path("ram://bucket/x")])
def test_a_remote_path_makes_no_local_folder(tmp_path, monkeypatch, address):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(BoundaryError, match="remote"):
        paths.write_atomically(address, b"x")
    assert not os.listdir()


@pytest.mark.parametrize("name", ["C:/x", "a:b", "12:30/x", "./ram://x", "~x~"])
def test_other_names_are_local(name):
    assert paths.local(name) == Path(name)


def test_the_longest_name_can_be_written(tmp_path):
    paths.write_atomically(path := tmp_path / ("猫" * 85), b"x")
    assert list(tmp_path.iterdir()) == [path]


def test_a_killed_write_is_closed_to_others_and_goes_with_the_next(tmp_path):
    (path := tmp_path / "x").write_bytes(b"old")
    path.chmod(0o640)
    code = f"""
import os
from tfboundary.paths import atomic_path
with atomic_path({str(path)!r}) as scratch:
    scratch.write_bytes(b"secret")
    os.kill(os.getpid(), 9)
"""
    assert python("-c", code).returncode == -signal.SIGKILL
    (copy,) = (f for f in tmp_path.rglob("*") if f.is_file() and f.read_bytes() == b"secret")
    assert stat.S_IMODE(copy.parent.stat().st_mode) == 0o700 and path.read_bytes() == b"old"
    paths.write_atomically(path, b"new")
    assert list(tmp_path.iterdir()) == [path] and stat.S_IMODE(path.stat().st_mode) == 0o640


def test_edits_under_the_lock_take_turns(tmp_path):
    (path := tmp_path / "count").write_bytes(b"")
    (link := tmp_path / "link").symlink_to(path)

    def count(name):
        for _ in range(10):
            with paths.locked(name):
                paths.write_atomically(name, name.read_bytes() + b"|")

    threads = [threading.Thread(target=count, args=[name]) for name in (path, link) * 3]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)
    assert len(path.read_bytes()) == 60 and sorted(tmp_path.iterdir()) == [path, link]


@pytest.mark.parametrize("load", [paths.Origin.note, paths.Origin.read])
def test_only_a_change_by_another_stops_a_save(tmp_path, load):
    def save(path, content, origin):
        with paths.atomic_path(path, origin) as scratch:
            scratch.write_bytes(content)

    (path := tmp_path / "x").write_bytes(b"a")
    for origin in (mine := paths.Origin(), theirs := paths.Origin()):
        load(origin, path)
    path.touch()
    save(path, b"b", theirs)
    save(path, b"c", theirs)
    with pytest.raises(BoundaryError, match="has changed since"):
        save(path, b"d", mine)
    save(tmp_path / "y", b"d", mine)
    assert path.read_bytes() == b"c"
    path.unlink()
    save(path, b"d", mine)


def test_files_are_read_and_written_without_what_windows_lacks(tmp_path):
    # There, a temporary file has a name, and may not be opened by it.
    code = """
import os, sys, tarfile, tempfile
for name in ("fork", "register_at_fork", "pread"):
    delattr(os, name)
names = set()
def named(*arguments, **options):
    file = tempfile.NamedTemporaryFile(*arguments, **options)
    names.add(file.name)
    return file
def refuse(event, arguments):
    assert event != "open" or str(arguments[0]) not in names
tempfile.TemporaryFile = named
sys.addaudithook(refuse)
from PIL import Image
from tfboundary import data, paths, runtime
with tarfile.open("photos.tar.gz", "w:gz") as archive:
    for shade in (10, 20):
        Image.new("L", (8, 8), shade).save("photo.png")
        archive.add("photo.png", f"{shade}/photo.png")
paths.check_output("out.json", ".json")
photos = data.load("photos.tar.gz")
paths.write_atomically("out.json", bytes(photos.inputs[:].max(axis=(1, 2, 3))))
assert names
"""
    result = python("-c", code, blocked=["resource"], cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert list((tmp_path / "out.json").read_bytes()) == [10, 20]
