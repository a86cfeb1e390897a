"""The pack format, its writer and `read_pack`."""

import hashlib
import json
import struct
from pathlib import Path
from random import Random

import pytest

from benchmarks.packs import pack_of
from shader_assets import ShaderAssetsError, read_pack
from shader_assets.outputs.pack import words, write
from shader_assets.outputs.pack.read import Pack
from tests.support.projects import compute, fragment

STORED = Path(__file__).parent / "version1.pack"
"""Made by the first release with packs, from shaders in shaders/. Never make it again."""


def test_a_pack_of_version_1_opens():
    found = {name: hashlib.sha256(module).hexdigest() for name, module in read_pack(STORED).items()}
    assert found == json.loads(STORED.with_suffix(".json").read_text())


def test_every_machine_writes_the_same_bytes():
    # A better writer, or another zstd, may change this hash. That takes a line in the changelog.
    pack = pack_of(read_pack(STORED), 6000)
    assert (
        hashlib.sha256(pack).hexdigest() == "1389a68e6c36635313a0d889788c2e1af5f0501f69013c94184026d00625b2cb"
    )


def test_coding_loses_nothing_of_a_malformed_module():
    random, module = Random(1), read_pack(STORED)["forward/sky.frag"]
    for _ in range(500):
        changed = bytearray(module)
        for _ in range(random.randrange(1, 30)):
            word = random.choice((0, 2**31, 2**32 - 1, random.getrandbits(19), random.getrandbits(32)))
            struct.pack_into("<I", changed, random.randrange(4, len(module), 4), word)
        data = bytes(changed[: random.choice((None, random.randrange(len(module))))])
        assert words.decode(words.encode(data)) == data


def test_equal_modules_are_stored_once_and_there_may_be_none():
    module = Random(1).randbytes(10_000)
    modules = {f"copy{number}": module for number in range(20)}
    assert len(data := pack_of(modules, 1000)) < 10_400 and Pack(data) == modules
    assert Pack(pack_of({})) == {}


def test_a_module_is_read_without_the_other_blocks():
    pack = Pack(STORED.read_bytes()[:-1] + b"?")
    assert pack["forward/mesh.vert.SKINNED-0"] == read_pack(STORED)["forward/mesh.vert.SKINNED-0"]
    assert "shadows/cutout.frag" in pack and pack.get("other") is None
    with pytest.raises(ShaderAssetsError, match="damaged"):
        pack["shadows/cutout.frag"]


def test_errors_name_the_file(tmp_path):
    (tmp_path / "text.pack").write_text("text")
    for name, problem in (("text.pack", "not a pack"), ("none.pack", "cannot read"), ("", "cannot read")):
        with pytest.raises(ShaderAssetsError, match=f"{name}: error: .*{problem}"):
            read_pack(tmp_path / name)


def test_a_change_to_a_large_set_compresses_few_blocks_again():
    random = Random(1)
    modules = {f"s{n}.frag": (str(n), random.randrange(500, 8000)) for n in range(4000)}
    before = set(write.jobs(modules))
    edited, added = (
        [
            len(set(write.jobs(modules | {f"s{n}{ending}": ("new", 9000)})) - before)
            for n in range(0, 4000, 100)
        ]
        for ending in (".frag", ".vert")
    )
    assert len(before) > 70 and max(edited) <= 2 and sum(added) < 2 * len(added)


def test_symbols_stay_out_of_a_pack_and_do_not_change_its_layout_id(workspace):
    workspace.write({"b.frag": fragment()})
    packs = []
    for more in ("", 'symbols_to = "symbols"'):
        workspace.configure(f'emit = ["pack"]\ndebug = "source"\n{more}').build_well()
        packs.append(read_pack(workspace.out / "vulkan1.3/shaders.pack"))
        assert packs[-1] == {"b.frag": workspace.module("b.frag")}
    assert [b"void main" in pack["b.frag"] for pack in packs] == [True, False]
    assert packs[0].layout_id == packs[1].layout_id


def test_a_build_packs_its_modules_and_an_edit_leaves_the_readers_alone(workspace):
    workspace.write({"a.comp": compute("N"), "b.frag": fragment()})
    workspace.configure('emit = ["cpp-pack", "rust-pack"]\nvariants.N = [1, 2]').build_well()
    path = workspace.out / "vulkan1.3/shaders.pack"
    before = read_pack(path)
    assert list(before) == ["a.comp.N-1", "a.comp.N-2", "b.frag.N-1", "b.frag.N-2"]

    written = workspace.write({"b.frag": fragment("0.5")}).build_well().written
    assert [name for name in written if "/shaders/" not in name] == ["vulkan1.3/shaders.pack"]
    after = read_pack(path)
    assert after == {name: workspace.module(name) for name in before} != before
    assert after.layout_id == before.layout_id

    workspace.write({"b.frag": fragment(head="layout(binding = 3) uniform sampler2D image;")}).build_well()
    assert read_pack(path).layout_id != before.layout_id
    assert workspace.outputs() == workspace.clean_outputs()
