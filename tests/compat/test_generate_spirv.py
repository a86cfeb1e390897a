import hashlib
import json
import subprocess

from shader_assets.toolchain import install
from tests.support.projects import compute, visible_files
from tests.support.tools import CONTRACTS

TREE = CONTRACTS / "generate-spirv"
EXPECTED = json.loads((TREE / "expected.json").read_text())
SHADERS, GENERATED = "layers/gpuav/shaders", "layers/vulkan/generated"


def generate(workspace, *arguments):
    return workspace.cli("compat", "generate-spirv", *arguments)


def test_a_cpp_program_finds_the_expected_words_and_offsets(workspace):
    done = generate(workspace.copy(TREE), "--api", "vulkan", "--outdir", "out")
    assert (done.returncode, done.stderr) == (0, "")
    files = visible_files(workspace.root / "out")
    assert sorted(files) == [f"{GENERATED}/gpuav_offline_spirv.{suffix}" for suffix in ("cpp", "h")]
    header, source = (files[f"{GENERATED}/gpuav_offline_spirv.{suffix}"].decode() for suffix in ("h", "cpp"))
    assert "=" not in header
    assert max(line.count("0x") for line in source.splitlines()) == 10
    assert sorted(EXPECTED, key=source.index) == sorted(EXPECTED)
    assert source.count("_offset") == 2

    checks = []
    for name, expected in EXPECTED.items():
        checks.append(f"if ({name}_size != {expected['size']}) return 1;")
        checks += [
            f"if ({name}_function_{n}_offset != {at}) return 2;"
            for n, at in enumerate(expected["function_offsets"])
        ]
        checks.append(f'{{ FILE* f = fopen("{name}", "wb"); fwrite({name}, 4, {name}_size, f); fclose(f); }}')
    folder = workspace.root / "out" / GENERATED
    (folder / "main.cpp").write_text(
        f'#include <cstdio>\n#include "gpuav_offline_spirv.h"\nint main() {{ {"".join(checks)} }}'
    )
    subprocess.run(
        ["g++", "-std=c++17", "-Wall", "-Werror", "main.cpp", "gpuav_offline_spirv.cpp"],
        cwd=folder,
        check=True,
    )
    subprocess.run([folder / "a.out"], cwd=folder, check=True)
    for name, expected in EXPECTED.items():
        assert hashlib.sha256((folder / name).read_bytes()).hexdigest() == expected["sha256"]


def test_named_programs_give_the_same_files_and_unchanged_files_are_left_alone(workspace):
    workspace.copy(TREE).write({f"{SHADERS}/setup/2-pass.COMP": compute(), f"{SHADERS}/setup/notes.txt": "x"})
    assert generate(workspace).returncode == 0
    inodes = {path: path.stat().st_ino for path in (workspace.root / GENERATED).iterdir()}
    assert "setup_2_pass_COMP[]" in (workspace.root / GENERATED / "gpuav_offline_spirv.h").read_text()
    tools = ["--glslang", install.program("glslang"), "--spirv-opt", install.program("spirv-opt")]
    assert generate(workspace, *tools, "--single-thread").returncode == 0
    assert {path: path.stat().st_ino for path in inodes} == inodes


def test_targetenv_sets_every_shaders_spirv_version(workspace):
    assert generate(workspace.copy(TREE), "--targetenv", "vulkan1.3").returncode == 0
    source = (workspace.root / GENERATED / "gpuav_offline_spirv.cpp").read_text()
    assert source.count("0x07230203, 0x00010600") == 3


def test_every_error_is_shown_and_neither_file_is_written(workspace):
    broken = {f"{SHADERS}/{name}.comp": compute(body="oops;") for name in ("setup/a", "instrumentation/b")}
    done = generate(workspace.copy(TREE).write(broken))
    assert done.returncode == 1
    assert all(f"{path}:4: error:" in done.stderr for path in broken)
    assert not (workspace.root / GENERATED).exists()


def test_two_files_with_one_cpp_name_are_refused(workspace):
    done = generate(workspace.write({f"{SHADERS}/setup/a{mark}b.comp": compute() for mark in "-_"}))
    assert done.returncode == 1
    assert f"a-b.comp and {SHADERS}/setup/a_b.comp are both `setup_a_b_comp`" in done.stderr


def test_a_wrong_folder_or_program_is_named(workspace):
    assert "run this from the repository's root" in generate(workspace).stderr
    done = generate(workspace.copy(TREE), "--glslang", "no/such")
    assert (done.returncode, "there is no program no/such" in done.stderr) == (2, True)
