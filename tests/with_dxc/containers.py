"""Compiles single shaders to DXIL with DXC alone, each source once."""

import hashlib

from shader_assets.layout.files import read_file
from tests.support.dxc import run_many


def container(folder, profile, source, *arguments):
    """Returns the path of the DXIL for a source. `profile` is such as `ps`, or `ps_6_0`."""
    words = ["-T", profile if "_" in profile else f"{profile}_6_6", *arguments]
    path = folder / f"{hashlib.sha256(repr((words, source)).encode()).hexdigest()[:16]}.dxil"
    if not path.exists():
        path.with_suffix(".hlsl").write_text(source)
        [(status, log)] = run_many(folder, [[*words, f"{path.stem}.hlsl", "-Fo", path.name]])
        assert status == 0, log
    return path


def compiled(folder, stages):
    """Returns the layout for each pair of a profile and a source."""
    return [read_file(container(folder, *stage)).layout for stage in stages]
