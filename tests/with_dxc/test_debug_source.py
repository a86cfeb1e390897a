"""`debug = "source"` through DXC."""

import sys

from tests.support import debugged


def test_variables_are_read_back_alike_from_any_checkout(tmp_path, dxc):
    tools = "" if sys.platform == "win32" else f"tools.dxc = '{dxc}'"
    debugged.check(tmp_path, "lit.hlsl", tools)
