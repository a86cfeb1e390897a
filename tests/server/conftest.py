import contextlib

import pytest

from tests.support import faults
from tests.support.projects import compute
from tests.support.resident import ServedWorkspace, Servers


@pytest.fixture
def servers():
    with contextlib.closing(Servers()) as made:
        yield made


@pytest.fixture
def project(tmp_path, servers):
    """Two shaders, of which `a.comp` includes a header, with no server yet."""
    files = {"a.comp": compute("N", '#include "n.h"'), "far/n.h": "#define N 1\n", "b.comp": compute()}
    files |= {"faults.py": faults.PASSES, "shaders.toml": "include = ['../near', 'far']\nout = '../out'\n"}
    made = ServedWorkspace(tmp_path, servers).write(files)
    made.out = tmp_path / "out"
    return made
