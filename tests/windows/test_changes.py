"""Changes to files that Windows hides from a program that asks in the usual way."""

import contextlib
import errno
import os
import shutil

import pytest
import watchfiles

from shader_assets.compilers.inputs import Inputs
from shader_assets.engine.files import Files
from shader_assets.source.includes import Search
from shader_assets.tracking import windows
from shader_assets.tracking.recorder import FILE, Recorder
from shader_assets.watch.changes import ChangeWatcher
from tests.support.projects import wait_for


def read_when_settled(recorder, file):
    """Reads a file once it is old enough for the recorder to go by its size and times."""
    wait_for(lambda: recorder.read(str(file)) and recorder.observations[FILE, str(file)][0])


def test_an_edit_in_place_that_keeps_the_size_and_restores_the_time_is_seen(tmp_path):
    (file := tmp_path / "a").write_text("1")
    os.utime(file, (10**9, 10**9))
    read_when_settled(recorder := Recorder(), file)
    file.write_text("2")
    os.utime(file, (10**9, 10**9))
    assert list(recorder.changes()) == [(FILE, str(file))]


def test_a_file_on_a_drive_with_no_time_of_change_is_always_read(tmp_path, monkeypatch):
    monkeypatch.setattr(windows, "last_change", lambda _: 0)
    (file := tmp_path / "a").write_text("1")
    os.utime(file, (10**9, 10**9))
    (recorder := Recorder()).read(str(file))
    file.write_text("2")
    os.utime(file, (10**9, 10**9))
    assert list(recorder.changes()) == [(FILE, str(file))]


def test_a_path_that_is_too_long_is_an_error_and_no_missing_file(tmp_path, monkeypatch):
    def not_found(*_):
        raise FileNotFoundError(errno.ENOENT, "")  # Wine has no limit on paths.

    folder = str(tmp_path / ("a" * 150) / ("b" * 150))
    os.makedirs(rf"\\?\{folder}")
    open(rf"\\?\{folder}\a.comp", "w").close()
    with monkeypatch.context() as patch:
        patch.setattr(os, "open", not_found)
        patch.setattr(os, "scandir", not_found)
        assert Recorder().read(rf"{folder}\b.comp") is None
        with pytest.raises(OSError, match="too long"):
            Recorder().read(rf"{folder}\a.comp")
        with pytest.raises(OSError, match="too long"):
            Recorder().listing(folder)


def test_a_header_on_another_drive_that_a_program_may_read_is_a_dependency(workspace, other_drive):
    (header := other_drive / "n.h").write_text("")
    workspace.write({"a.hlsl": '#if ONLY_THE_COMPILER_KNOWS(1)\n#include "n.h"\n#endif\n'})
    files = Files(workspace.root)
    Inputs(Search(("a.hlsl",), (other_drive.as_posix(),), {}), files.read).gather()
    header.write_text("#define N 2\n")
    assert [os.path.normpath(path) for _, path in files.recorder.changes()] == [str(header)]


def test_a_watch_keeps_no_inner_folder_open(workspace, monkeypatch):
    opened, watch = [], watchfiles.watch
    monkeypatch.setattr(watchfiles, "watch", lambda *at, **how: opened.append(at) or watch(*at, **how))
    workspace.write({"a.h": "", "Fx/deep/b.h": ""})
    recorder, inner = Recorder(), str(workspace.root / "fx/deep/b.h")
    recorder.read(str(workspace.root / "a.h"))
    recorder.read(inner)
    with contextlib.closing(ChangeWatcher(recorder)) as watcher:
        assert watcher.wait(0) == {}
        assert opened == [(str(workspace.root).lower(),)]  # Wine would allow the rename in any case.
        workspace.write({"Fx/deep/b.h": "1"})
        assert list(watcher.wait(60)) == [(FILE, inner)]
        os.rename(workspace.root / "Fx", workspace.root / "old")
        assert list(watcher.wait(60)) == [(FILE, inner)]
        shutil.rmtree(workspace.root / "old")
