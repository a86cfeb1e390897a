import json
import struct

import pytest

from shader_assets.spirv.module import Instruction, Module
from tests.edits.support import UNWRAP, edit, sample, shader

TEXT = "layout(binding = 0) buffer B { float n; } data; void main() { data.n = 1; }"


def test_passes_run_in_the_order_given(workspace):
    workspace.write({"in.spv": sample()})
    passes = ["keep-capabilities", UNWRAP, "by-value:functions=ramp"]
    done = workspace.cli("edit", "--pass", *passes, "in.spv", "--pass", "strip", "-o", "new/out.spv")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert (workspace.root / "new/out.spv").read_bytes() == edit(sample(), *passes, "strip")


def test_without_passes_the_bytes_stay_even_with_an_unknown_opcode(workspace):
    module = Module.parse(shader(TEXT))
    module.globals.append(Instruction(0xFFF0, [7]))
    module.byte_order = ">"
    workspace.write({"in.spv": module.to_bytes()})
    assert workspace.cli("edit", "in.spv", "-o", "out.spv").returncode == 1
    assert workspace.cli("edit", "in.spv", "-o", "out.spv", "--no-validate").returncode == 0
    assert (workspace.root / "out.spv").read_bytes() == module.to_bytes()


def test_get_prints_decorations_after_the_passes(workspace):
    workspace.write({"in.spv": shader(TEXT)})
    done = workspace.cli(
        "edit", "in.spv", "--pass", "remap-bindings:sets.0=3", "--get", "data", "--get", "data.n"
    )
    assert json.loads(done.stdout) == {
        "data": {"Binding": 0, "DescriptorSet": 3, "Block": True},
        "data.n": {"Offset": 0},
    }


def test_a_teams_pass_is_read_from_the_working_folder_each_time(workspace):
    for value in (1, 2):
        workspace.write(
            {"in.spv": shader(TEXT), "mine.py": f"def stamp(module, by): module.generator = {value} * by"}
        )
        assert workspace.cli("edit", "in.spv", "-o", "in.spv", "--pass", "mine:stamp:by=10").returncode == 0
        assert struct.unpack_from("<I", (workspace.root / "in.spv").read_bytes(), 8) == (value * 10,)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("in.spv --pass nope", 2, "shader-assets: error: there is no pass `nope`"),
        (
            "in.spv --pass rename-entry:from=a:to=b",
            1,
            "in.spv:1: error: rename-entry: the module has no entry point a",
        ),
        (
            "in.spv --pass decorate:target=data:remove=Binding",
            1,
            "in.spv:1: error: the pass decorate broke the module",
        ),
        (
            "in.spv --pass strip --target vulkan1.0",
            1,
            "in.spv:1: error: the module was invalid before its edits",
        ),
        ("in.spv --get nope", 1, "in.spv:1: error: the module has nothing named `nope`"),
        ("out.spv --pass strip", 1, "out.spv:1: error: malformed SPIR-V at word 0"),
    ],
)
def test_a_failure_gives_its_reason_and_writes_nothing(workspace, arguments, status, message):
    workspace.write({"in.spv": shader(TEXT), "out.spv": "earlier"})
    done = workspace.cli("edit", *arguments.split(), "-o", "out.spv")
    assert (done.returncode, done.stderr[: len(message)]) == (status, message)
    assert sorted(path.name for path in workspace.root.iterdir()) == ["in.spv", "out.spv"]
    assert (workspace.root / "out.spv").read_text() == "earlier"
