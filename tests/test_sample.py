"""The renderer in shaders/ is the first thing that a new user builds."""

import json
import subprocess
from pathlib import Path

import pytest

from shader_assets.builder import build

SAMPLE = Path(__file__).parent.parent / "shaders"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")
    return build(SAMPLE, out=folder / "out", cache=folder / "cache"), folder / "out"


def test_it_builds_without_a_message(built):
    result, _ = built
    assert (result.failed, result.diagnostics) == ([], [])


def test_it_shows_every_language_and_both_targets(built):
    result, out = built
    sources = set(result.compiled)
    assert len(sources) >= 20
    assert {".glsl", ".frag", ".hlsl", ".slang", ".rgen"} <= {Path(source).suffix for source in sources}
    assert (out / "vulkan1.1/forward/forward/particles.slang.shade.spv").is_file()
    assert (out / "vulkan1.3/raytracing.rs").is_file()
    assert not (out / "vulkan1.1/raytracing.rs").exists()
    library = json.loads((out / "vulkan1.1/functions/functions/shapes.glsl.json").read_text())
    assert len(library["exports"]) == 3


def test_it_needs_no_system_package(built):
    result, _ = built
    translated = {"glsl", "essl", "hlsl", "msl", "wgsl", "cross-reflection"}
    assert not translated & {outcome.step.kind.name for outcome in result.outcomes}


@pytest.mark.full
def test_its_cpp_links_into_one_program_with_the_published_words(built, tmp_path):
    _, out = built
    includes = "".join(f'#include "{path}"\n' for path in sorted([*out.glob("*/*.h"), *out.glob("*/*.cpp")]))
    (tmp_path / "main.cpp").write_text(
        includes
        + """#include <cstdio>
        int main() {
            using namespace forward::vulkan1_3;
            std::fwrite(forward_sky_frag, 4, forward_sky_frag_size, stdout);
        }"""
    )
    flags = ["-std=c++17", "-Wall", "-Wextra", "-Werror"]
    subprocess.run(["g++", *flags, "main.cpp", "-o", "main"], cwd=tmp_path, check=True)
    words = subprocess.check_output([tmp_path / "main"])
    assert words == (out / "vulkan1.3/forward/forward/sky.frag.spv").read_bytes()


@pytest.mark.full
def test_its_rust_compiles(built, tmp_path):
    _, out = built
    files = sorted(out.glob("vulkan1.3/*.rs"))
    assert len(files) == 6
    (tmp_path / "lib.rs").write_text("".join(f'#[path = "{path}"] pub mod {path.stem};\n' for path in files))
    flags = ["--edition=2021", "--crate-type=lib", "--emit=metadata", "-Dwarnings"]
    subprocess.run(["rustc", *flags, "lib.rs"], cwd=tmp_path, check=True)
