import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shader_assets.errors import ShaderError
from shader_assets.outputs.cross.numbering import Scheme, SlotRequest, StageRequests, assign


def need(number, binding, kind="texture", count=1):
    return SlotRequest(name=f"r{number}_{binding}", set=number, binding=binding, kind=kind, count=count)


def stage(*items, style="flat"):
    return StageRequests("msl", Scheme(style), "fragment", items)


NEEDS = st.builds(
    need,
    st.integers(0, 2),
    st.integers(0, 4),
    st.sampled_from(["buffer", "texture", "sampler"]),
    st.integers(1, 4),
)
PUSH = SlotRequest(name="push", role="push_constants", kind="buffer")


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.lists(NEEDS, max_size=8), min_size=1, max_size=3),
    st.sampled_from(["flat", "spaces", "argument_buffers", "groups"]),
)
def test_no_slot_has_two_owners_and_no_resource_has_two_slots(stages, style):
    needs = [stage(*items, PUSH, style=style) for items in stages]
    maps = assign(needs)
    assert maps == assign(needs[::-1])[::-1]
    owners, firsts = {}, {}
    for slot in (slot for each in maps for slot in each.slots):
        resource = slot.set, slot.binding, slot.kind
        assert firsts.setdefault(resource, (slot.slot, slot.space)) == (slot.slot, slot.space)
        # A group and an argument buffer number all kinds together.
        together = style == "groups" or (style == "argument_buffers" and slot.space is not None)
        for index in range(slot.slot, slot.slot + slot.count):
            assert owners.setdefault((together or slot.kind, slot.space, index), resource) == resource
    assert [len(each.slots) for each in maps] == [len(each.items) for each in needs]


def test_a_stage_leaves_room_for_what_only_another_declares():
    vertex, fragment = assign([stage(need(0, 0, count=3)), stage(need(0, 1))])
    assert (vertex.slots[0].slot, fragment.slots[0].slot) == (0, 3)


def test_webgpu_keeps_vulkans_numbers_and_puts_the_push_block_last():
    (found,) = assign([stage(PUSH, need(0, 0, "buffer"), need(0, 5), need(2, 7), style="groups")])
    assert [(slot.space, slot.slot) for slot in found.slots] == [(0, 0), (0, 5), (2, 7), (0, 6)]


def test_stages_that_number_differently_are_refused():
    with pytest.raises(ShaderError, match=r"\[cross.msl\] options that number slots differently"):
        assign([stage(), stage(style="argument_buffers")])
