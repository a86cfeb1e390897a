from shader_assets.edits import places
from shader_assets.spirv.index import Index
from shader_assets.spirv.module import Module
from tests.support.tools import compile_glsl


class CountingIndex(Index):
    """An index that counts the look-ups of names and of decorations."""

    lookups = 0

    def label(self, target):
        self.lookups += 1
        return super().label(target)

    def annotations(self, target, member=None):
        self.lookups += 1
        return super().annotations(target, member)


def _lookups_to_find_everything(count):
    numbers = range(count)
    head = "".join(
        f"layout(binding = {n}) buffer B{n} {{ int m{n}; }}; void f{n}() {{ m{n} = 1; }}\n" for n in numbers
    )
    calls = "".join(f"f{n}();" for n in numbers)
    index = CountingIndex(Module.parse(compile_glsl(f"#version 450\n{head}void main() {{ {calls} }}")))
    for n in numbers:
        function, block, slot, member = (
            places.find_one(index, name) for name in (f"f{n}", f"B{n}", f"0.{n}", f"m{n}")
        )
        assert index.names[function.id] == f"f{n}("
        assert block == slot and index.slot(block.id) == (0, n)
        assert index.member_names[member.id, member.member] == f"m{n}"
    return index.lookups


def test_finding_ten_times_the_names_in_ten_times_the_module_is_ten_times_the_work():
    assert _lookups_to_find_everything(50) <= 10 * _lookups_to_find_everything(5)
