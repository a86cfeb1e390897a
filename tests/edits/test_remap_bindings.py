import pytest

from tests.edits.support import edit, pack, refusal, run_compute, seeded, shader
from tests.support.tools import assemble, disassemble

TEXT = """
layout(set = 0, binding = 0) buffer Left { float left[]; };
layout(set = 0, binding = 1) buffer Right { float n[]; } right;
layout(set = 1, binding = 0) buffer Sum { float n[]; } sum;
layout(set = 1, binding = 0) buffer View { vec2 v[]; } view;
void main() { sum.n[0] = left[0] - 10 * right.n[0]; view.v[1].x = left[1]; }
"""
SLOTS = [(0, 0), (0, 1), (1, 0)]


def results(spirv, slots):
    buffers = run_compute(spirv, {slot: pack(seeded(4, seed)) for seed, slot in enumerate(slots)})
    return [buffers[slot] for slot in slots]


@pytest.mark.parametrize(
    ("parameters", "slots"),
    [
        ("bindings.Left=0,1:bindings.right=0,0", [(0, 1), (0, 0), (1, 0)]),
        ("bindings.1.0=3,10", [(0, 0), (0, 1), (3, 10)]),
        ("bindings.view=0,2", [(0, 0), (0, 1), (0, 2)]),
        ("sets.0=1:sets.1=0", [(1, 0), (1, 1), (0, 0)]),
        ("sets.1=0:shift.1=16", [(0, 0), (0, 1), (0, 16)]),
        ("sets.0=2:bindings.right=0,5", [(2, 0), (0, 5), (1, 0)]),
    ],
)
def test_resources_work_at_their_new_slots(parameters, slots):
    before = shader(TEXT)
    assert results(edit(before, f"remap-bindings:{parameters}"), slots) == results(before, SLOTS)


@pytest.mark.parametrize(
    ("parameters", "reason"),
    [
        ("bindings.right=0,0", "Left and right would share set 0, binding 0"),
        ("shift.0=-1", "Left would get the binding -1"),
        ("bindings.sum=2,0:bindings.view=2,1", "`view` is moved twice"),
        ("bindings.0.7=0,8", "the module has no resource `0.7`"),
        ("sets.4=5", "the module has nothing in set 4"),
    ],
)
def test_a_move_that_cannot_be_made_is_refused(parameters, reason):
    assert reason in refusal(shader(TEXT), f"remap-bindings:{parameters}")


def test_an_absent_resource_is_passed_over_on_request():
    before = shader(TEXT)
    assert edit(before, "remap-bindings:bindings.nope=0,8", absent_ok=True) == before
    assert edit(before, "remap-bindings:bindings.nope=0,8:sets.4=5:optional=true") == before


def test_a_set_given_by_a_decoration_group_moves():
    text = disassemble(shader(TEXT))
    grouped = "OpDecorate %group DescriptorSet 0\n%group = OpDecorationGroup\nOpGroupDecorate %group %right"
    assert "OpDecorate %right DescriptorSet 0" in text
    before = assemble(text.replace("OpDecorate %right DescriptorSet 0", grouped), "spv1.6")
    after = edit(before, "remap-bindings:bindings.right=2,0")
    assert results(after, [(0, 0), (2, 0), (1, 0)]) == results(shader(TEXT), SLOTS)
