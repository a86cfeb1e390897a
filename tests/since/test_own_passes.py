"""A team's own pass sees the revision's files, and not the working tree's."""

import pytest

from tests.support.projects import compute

PASS = """
import os, subprocess
from shader_assets.spirv.enums import Decoration

def move(module):
    for instruction in module.annotations:
        if instruction.words[1] == Decoration.Binding:
            instruction.words[2] = int(subprocess.check_output("./tool")) + os.path.exists("flag")
"""


@pytest.mark.parametrize("change", ["flag", "tool"])
def test_a_change_to_what_only_a_pass_uses_is_compared(checkout, change):
    shader = compute(head="layout(binding = 0) buffer B { int b; };", body="b = 1;")
    checkout.configure("edits = ['p:move']")
    checkout.write({"a.comp": shader, "p.py": PASS, "flag": "", "tool": "#!/bin/sh\necho 1"})
    (checkout.root / "tool").chmod(0o755)
    checkout.commit()
    if change == "flag":
        (checkout.root / "flag").unlink()
    else:
        (checkout.root / "tool").write_text("#!/bin/sh\necho 2")
    done = checkout.diff()
    assert done.exit_code == 1 and "breaking" in done.output, done.output
