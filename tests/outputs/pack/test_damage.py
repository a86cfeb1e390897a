"""All three readers on the stored pack, whole and damaged. C++ runs under ASan and UBSan.

SHADER_ASSETS_TEST_SEEDS gives more rounds of random damage.
"""

import os
import shutil
import struct
import subprocess
from functools import partial
from pathlib import Path
from random import Random

import pytest

from benchmarks.packs import LAYOUT_ID, SET, pack_of, write_cpp_reader
from shader_assets import ShaderAssetsError
from shader_assets.outputs.pack import readers
from shader_assets.outputs.pack.read import Pack
from shader_assets.project.module_name import ModuleName
from tests.outputs.hosts import CPP_FLAGS
from tests.outputs.pack.mutations import mutant

HERE = Path(__file__).parent
STORED = (HERE / "version1.pack").read_bytes()
MODULES = dict(Pack(STORED))
DAMAGED, OTHER = "the pack is damaged or t", "the pack has other modul"


def summary(module):
    order = ">" if module.startswith(bytes.fromhex("07230203")) else "<"
    words = struct.unpack(f"{order}{-(-len(module) // 4)}I", module + bytes(-len(module) % 4))
    return f"{len(module)}:{sum(word * (2 * n + 1) for n, word in enumerate(words)) % 2**32}"


RIGHT = [summary(module) for module in MODULES.values()]


def in_python(data):
    """The line that read_all.cpp prints."""
    try:
        pack, found = Pack(data), []
    except ShaderAssetsError as error:
        return error.diagnostics[0].text[:24]
    if pack.layout_id != LAYOUT_ID or len(pack) != len(MODULES):
        return OTHER
    for name in pack:
        try:
            found.append(summary(pack[name]))
        except ShaderAssetsError:
            found.append("!")
    return " ".join(found)


def in_program(program, packs):
    data = b"".join(struct.pack("<I", len(pack)) + pack for pack in packs)
    limits = {"ASAN_OPTIONS": "max_allocation_size_mb=4"}
    done = subprocess.run([program], input=data, capture_output=True, env=os.environ | limits)
    assert (done.returncode, done.stderr) == (0, b""), done.stderr.decode()[:4000]
    return [line.strip() for line in done.stdout.decode().splitlines()]


@pytest.fixture(scope="module", params=["python", "cpp", "rust"])
def read(request, tmp_path_factory):
    """Gives a line for each of some packs."""
    if request.param == "python":
        return lambda packs: [in_python(pack).strip() for pack in packs]
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "cpp":
        write_cpp_reader(folder, list(MODULES))
        checks = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-D_GLIBCXX_ASSERTIONS"]
        command = ["g++", *CPP_FLAGS, *checks, "-I.", HERE / "read_all.cpp", "-lzstd"]
    else:
        constant = f'pub const layout_id: &str = "{LAYOUT_ID}";'.encode()
        (folder / "demo_pack.rs").write_bytes(readers.rust(SET, list(map(ModuleName, MODULES)), (), constant))
        command = ["rustc", "--edition=2021", shutil.copy(HERE / "read_all.rs", folder)]
    done = subprocess.run([*command, "-o", "read_all"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return partial(in_program, folder / "read_all")


def test_any_bytes_come_back(read):
    sky, random = MODULES["forward/sky.frag"], Random(1)
    swapped = struct.pack(f">{len(sky) // 4}I", *struct.unpack(f"<{len(sky) // 4}I", sky))
    odd = [b"", sky[:4], sky[:-1], swapped, sky[:20] + random.randbytes(4000), bytes(2**20 + 2**17), b"\xff"]
    assert read([STORED, pack_of(dict(zip(MODULES, odd, strict=True)))]) == [
        " ".join(RIGHT),
        " ".join(map(summary, odd)),
    ]


def test_each_refusal_names_its_cause(read):
    fewer = dict(list(MODULES.items())[1:])
    cases = {
        b"": "the file is not a pack",
        MODULES["forward/sky.frag"]: "the file is not a pack",
        STORED[:20] + b"\2" + STORED[21:]: "the pack has format vers",
        STORED + b"\0": DAMAGED,
        pack_of(fewer): OTHER,
        pack_of(MODULES, layout_id=LAYOUT_ID[:-1] + "1"): OTHER,
    } | {STORED[:size]: DAMAGED for size in range(20, len(STORED))}
    assert read(cases) == list(cases.values())


def test_damage_to_any_byte_is_noticed(read):
    places = [*range(400), *range(400, len(STORED), 31)]
    packs = [STORED[:n] + bytes([STORED[n] ^ 1 << n % 8]) + STORED[n + 1 :] for n in places]
    assert all(line.startswith("the ") or "!" in line for line in read(packs))


def test_random_damage_gives_no_wrong_module_even_with_new_checksums(read):
    for seed in range(int(os.environ.get("SHADER_ASSETS_TEST_SEEDS", 1))):
        random = Random(seed)
        packs, forged = zip(*(mutant(STORED, random) for _ in range(1000)), strict=True)
        lines = read(packs)
        for number, (line, is_forged) in enumerate(zip(lines, forged, strict=True)):
            for found, right in () if line.startswith("the ") else zip(line.split(), RIGHT, strict=True):
                assert found in (right, "!") or (is_forged and found in RIGHT), (seed, number)
        assert sum("!" in line for line in lines) > 200, "the damage must reach the blocks"
