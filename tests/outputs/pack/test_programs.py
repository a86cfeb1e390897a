"""Programs that read a build's pack, compared with the arrays of the same build."""

import shutil
import subprocess
import sys

from tests.buildsystems.hosts import DOCS, run, snippet, write
from tests.outputs.hosts import run_cpp
from tests.support.projects import compute, fragment

CONFIG = """
[sets.demo]
emit = ["cpp", "cpp-layout", "rust", "cpp-pack", "rust-pack"]
[[sets.demo.rules]]
match = "a.comp"
variants = { Pack = [1, 2], pack = [3, 4] }
exclude_variants = [{ Pack = 2, pack = 4 }]
[[sets.demo.rules]]
match = "unused.comp"
variants.N = [1, 2]
only_variants."unused.comp" = []
"""
CPP = """
namespace arrays = demo::vulkan1_3;
namespace packed = arrays::pack;
const auto same = [](const packed::Module* a, const arrays::Module* b) {
    return a && !std::strcmp(a->name, b->name) && a->size == b->size &&
           !std::memcmp(a->words, b->words, a->byte_size);
};
packed::Pack pack("demo.pack");
assert(pack && packed::module_count == arrays::module_count);
assert(!std::strcmp(packed::layout_id, arrays::layout_id));
const auto find_all = [&] {
    for (auto module = arrays::modules; *module; ++module) assert(same(pack.find((*module)->name), *module));
};
for (int turn = 0; turn < 2; ++turn, pack.release()) {
    std::thread other(find_all);
    find_all();
    other.join();
}
const packed::Module* kept = pack.at(0);
pack.release();
assert(!kept->words && !kept->byte_size && pack.at(0) == kept && same(kept, arrays::modules[0]));
namespace a = packed::variants::a_comp;
assert(same(a::find(pack, a::Pack::_2, a::pack::_3), arrays::variants::a_comp::find_by_values(2, 3)));
assert(same(a::find_by_values(pack, 1, 4), arrays::variants::a_comp::find_by_values(1, 4)));
const auto says = [&](const packed::Module* found, const char* what) {
    return !found && pack.error() == std::string("the pack has no ") + what;
};
assert(says(a::find_by_values(pack, 2, 4), "variant of `a.comp` with Pack = 2, pack = 4"));
assert(says(a::find_by_values(pack, -7, "low"), "variant of `a.comp` with Pack = -7, pack = low"));
assert(says(a::find(pack, a::Pack::_2, a::pack::_4), "variant of `a.comp` with Pack = 2, pack = 4"));
assert(says(pack.at(99), "module with the index 99"));
packed::Pack closed("missing");
assert(!a::find_by_values(closed, 2, 4) && closed.error().find("missing: cannot read") == 0);
assert(!pack.find(nullptr) && !pack.find("c.frag"));
std::puts(pack.error().c_str());
assert(!packed::variants::unused_comp::find(pack, packed::variants::unused_comp::N::_1));
for (auto path : {"missing", ".", "main.cpp", "other.pack"}) std::puts(packed::Pack(path).error().c_str());
"""
RUST = """
mod arrays { include!("demo.rs"); }
mod packed { include!("demo_pack.rs"); }
use packed::variants::a_comp as a;
fn main() -> std::io::Result<()> {
    let zstd: packed::Decompress = packed::system_zstd!(KEYWORD);
    let pack = packed::Pack::open("demo.pack", zstd)?;
    for module in &arrays::modules {
        assert_eq!(pack.find(module.name)?.unwrap().words, module.words);
    }
    let embedded = arrays::variants::a_comp::find_by_values(2, 3).unwrap();
    assert_eq!(a::find(&pack, a::Pack::_2, a::pack::_3)?.unwrap().words, embedded.words);
    assert_eq!(a::find_by_values(&pack, 2, 3)?.unwrap().name, embedded.name);
    assert!(a::find_by_values(&pack, 2, 4)?.is_none() && pack.find("c.frag")?.is_none());
    assert!(packed::variants::unused_comp::find_by_values(&pack, 1)?.is_none());
    assert_eq!(packed::Pack::open("missing", zstd).err().unwrap().kind(), std::io::ErrorKind::NotFound);
    print!("{}", packed::Pack::open("other.pack", zstd).err().unwrap());
    Ok(())
}
"""
OTHER = "other.pack: the pack has other modules or layouts than this program was built for: `shader-assets"


def test_cpp_and_rust_find_what_the_arrays_hold_and_refuse_another_layout(workspace):
    folder = workspace.out / "vulkan1.3"
    other = fragment(head="layout(binding = 3) uniform sampler2D image;")
    workspace.write({"unused.comp": compute("N")})
    workspace.write({"a.comp": compute("Pack * 10 + pack"), "b.frag": other}).configure(CONFIG).build_well()
    shutil.copy(folder / "demo.pack", workspace.top / "other.pack")
    workspace.write({"b.frag": fragment()}).build_well()
    shutil.copy(workspace.top / "other.pack", folder)

    before = '#include <thread>\n#include "demo_pack.cpp"'
    flags = ["-lzstd", "-fno-exceptions", "-Wconversion", "-std=c++20"]  # The other tests use C++17.
    lines = run_cpp(folder, CPP, before, flags).decode().splitlines()
    starts = [
        "the pack has no module `c.frag`",
        "missing: cannot read",
        ".: cannot read",
        "main.cpp: the file is not a pack",
        OTHER,
    ]
    assert [line[: len(start)] for line, start in zip(lines, starts, strict=True)] == starts

    (folder / "main.rs").write_text(RUST.replace("KEYWORD", ""))
    run(folder, "rustc", "--edition=2021", "-Dwarnings", "main.rs")
    assert run(folder, folder / "main").startswith(OTHER)
    # With the crate's function in place of the macro, there is no unsafe code.
    run(
        folder,
        "rustc",
        "-Dwarnings",
        "-Funsafe-code",
        "--crate-type=lib",
        "--emit=metadata",
        "--edition=2021",
        "demo_pack.rs",
    )


def test_cmake_links_a_plain_zstd_and_keeps_each_profiles_packs_beside_the_program(tmp_path):
    lines = snippet("cmake").replace("PROJECT shaders", "PROJECT shaders JOBS 1 PROFILE $<CONFIG>")
    lines += 'target_compile_definitions(game PRIVATE PACK="${shaders_PACKS}")\n'
    lines += "shader_assets_copy_packs(game shaders INSTALL bin)\n"
    start = "cmake_minimum_required(VERSION 3.16)\nproject(game CXX)\nadd_executable(game main.cpp)\n"
    profiles = '[profiles.debug]\nemit = ["cpp-pack"]\n[profiles.release]\nemit = ["pack"]\nstrip = true\n'
    files = {
        "CMakeLists.txt": start + lines,
        "main.cpp": "#include <vulkan1.3/shaders_pack.h>\n"
        'int main() { return !shaders::vulkan1_3::pack::Pack(PACK).find("a.comp"); }\n',
        "shaders/shaders.toml": profiles,
        "shaders/a.comp": compute(),
    }
    write(top := tmp_path / "my game", files)
    configurations = "-DCMAKE_CONFIGURATION_TYPES=Debug;Release;Packless"
    run(
        top,
        "cmake",
        "-GNinja Multi-Config",
        "-Bbuild",
        "-DCMAKE_DISABLE_FIND_PACKAGE_zstd=ON",
        configurations,
    )

    def build(target, configuration):
        return run(top, "cmake", "--build", "build", "--config", configuration, "--target", target)

    def pack(folder):
        return (top / folder / "vulkan1.3/shaders.pack").read_bytes()

    build("game", "Debug")
    run(top, top / "build/Debug/game")
    before = pack("build/Debug")
    write(top, {"shaders/a.comp": compute(body="barrier();")})
    assert "Linking" not in build("game", "Debug")
    for name in ("Release", "Packless"):
        build("game_shaders_packs", name)
    for name in ("Debug", "Release", "Packless"):
        run(top, "cmake", "--install", "build", "--config", name, "--prefix", top / name)
    for name in ("Debug", "Release"):
        assert pack(f"build/{name}") == pack(f"{name}/bin") == pack(f"build/shaders.shaders/out/{name}")
    assert len({before, pack("build/Debug"), pack("build/Release")}) == 3
    assert not list(top.glob("**/Packless/**/*.pack"))


def test_the_benchmark_runs():
    command = [sys.executable, "-m", "benchmarks.packs", "--count", "3"]
    printed = subprocess.run(command, cwd=DOCS.parent, capture_output=True, text=True, check=True).stdout
    assert "The 3 distinct" in printed and "| C++ |" in printed and "| Python |" in printed
