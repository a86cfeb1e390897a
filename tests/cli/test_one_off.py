import os

import pytest

from shader_assets.cli.one_off import publish
from shader_assets.errors import ShaderAssetsError


def test_no_file_changes_unless_all_can_be_written(tmp_path):
    (tmp_path / "first").write_text("old")
    (tmp_path / "last").mkdir()
    with pytest.raises(ShaderAssetsError, match="last: error: cannot write it"):
        publish({tmp_path / "first": b"new", tmp_path / "last": b"new"})
    assert (tmp_path / "first").read_text() == "old"
    assert sorted(os.listdir(tmp_path)) == ["first", "last"]


def test_a_link_stays_a_link_and_a_reader_keeps_the_whole_old_file(tmp_path):
    (tmp_path / "real").write_text("old")
    (tmp_path / "real").chmod(0o640)
    (tmp_path / "link").symlink_to("real")
    with (tmp_path / "real").open() as reader:
        publish({tmp_path / "link": b"new"})
        assert reader.read() == "old"
    assert (tmp_path / "link").is_symlink() and (tmp_path / "real").stat().st_mode & 0o777 == 0o640
    assert (tmp_path / "real").read_text() == "new"
