import struct

import pytest

from shader_assets.edits import parameters
from shader_assets.spirv.module import Instruction, Module
from tests.edits.support import UNWRAP, edit, refusal, sample, shader

TEXT = "layout(binding = 0) buffer B { float n; } b; void main() { b.n = 1; }"


def big_endian(spirv):
    count = len(spirv) // 4
    return struct.pack(f">{count}I", *struct.unpack(f"<{count}I", spirv))


def test_the_pass_that_broke_the_module_is_named():
    passes = ["decorate:target=b:set.Restrict=true", "by-value", "decorate:target=b:remove=Binding", "strip"]
    message = refusal(shader(TEXT), *passes, env="vulkan1.3")
    assert message.startswith("the pass decorate (edit 3) broke the module: not valid for vulkan1.3")


def test_no_pass_is_blamed_for_an_invalid_input_and_a_pass_may_repair_it():
    broken = edit(shader(TEXT), "decorate:target=b:remove=Binding", validate=False)
    assert refusal(broken, "by-value", env="vulkan1.3").startswith("the module was invalid before its edits")
    assert edit(broken, "by-value", "decorate:target=b:set.Binding=2", env="vulkan1.3") != broken


@pytest.mark.parametrize("validate", [True, False])
def test_an_undefined_id_is_an_error_and_no_crash(validate):
    message = refusal(
        sample("%x = OpFunctionParameter %pf", "%x = OpFunctionParameter %nope"),
        "by-value",
        validate=validate,
    )
    assert ("invalid before its edits" if validate else "by-value: the module is malformed") in message


def test_either_byte_order_is_edited_alike():
    assert edit(big_endian(sample()), UNWRAP) == edit(sample(), UNWRAP)
    assert edit(big_endian(sample())) == big_endian(sample())


def test_an_unknown_opcode_survives_an_edit():
    module = Module.parse(shader(TEXT))
    module.globals.append(Instruction(0xFFF0, [1, 2, 3]))
    module.functions[0].instructions.insert(2, Instruction(0xFFF1, []))
    before = module.to_bytes()
    assert edit(before, "rename-entry:to=other", "by-value", "rename-entry:to=main", validate=False) == before


def test_the_manual_has_a_section_for_each_pass(pytestconfig):
    manual = (pytestconfig.rootpath / "docs" / "reference/edits.md").read_text()
    assert [name for name in parameters.PASSES if f"### `{name}`" not in manual] == []
