import re

from tests.buildsystems.hosts import DOCS, run, snippet, write
from tests.support.projects import compute

MODULE = 'mod forward { include!(concat!(env!("OUT_DIR"), "/vulkan1.3/forward.rs")); }'
MAIN = """
fn main() { print!("{} {}", forward::modules.len(), forward::layout::a_comp::workgroup_size[0]); }
"""


def test_the_documented_argument_gives_each_cargo_profile_its_own_shaders(tmp_path):
    added = re.search(
        r'`(\.args\(\["--profile".*?)`', (DOCS / "guides/release-builds.md").read_text(encoding="utf-8")
    )[1]
    files = {
        "Cargo.toml": '[package]\nname = "game"\nversion = "0.1.0"\nedition = "2021"\n[workspace]\n',
        "build.rs": snippet("rust file=build.rs", "guides/cargo.md").replace(
            ".status()", f"{added}.status()"
        ),
        "src/main.rs": MODULE + MAIN,
        "shaders/shaders.toml": 'sets.forward.emit = "rust"\n'
        "profiles = { debug.defines.SIZE = 2, release.defines.SIZE = 3 }",
        "shaders/a.comp": compute("SIZE"),
    }
    write(tmp_path, files)
    command = ["cargo", "run", "--quiet", "--offline", "--target-dir", "target"]
    assert [run(tmp_path, *command, *words) for words in ([], ["--release"])] == ["1 2", "1 3"]


def test_the_documented_build_script_follows_the_shaders(tmp_path):
    assert MODULE in (DOCS / "reference/build-systems.md").read_text(encoding="utf-8")
    crate = tmp_path / "my crate"
    files = {
        "Cargo.toml": '[package]\nname = "game"\nversion = "0.1.0"\nedition = "2021"\n[workspace]\n',
        "build.rs": snippet("rust file=build.rs", "guides/cargo.md"),
        "src/main.rs": MODULE + MAIN,
        "shaders/shaders.toml": 'include = ["../sdk $1"]\n[sets.forward]\nemit = ["rust"]\n',
        "shaders/a.comp": compute("SIZE", '#include "size.h"'),
        "sdk $1/size.h": "#define SIZE 2\n",
    }

    def build(changes, ok=True):
        write(crate, changes)
        return run(crate, "cargo", "build", "--offline", "--target-dir", "target", ok=ok)

    def seen():
        return run(crate, crate / "target/debug/game")

    assert "Compiling" in build(files)
    assert seen() == "1 2"
    assert "Compiling" not in build({})
    build({"sdk $1/size.h": "#define SIZE 3\n"})
    assert seen() == "1 3"
    build({"shaders/lib/b.comp": compute()})
    assert seen() == "2 3"
    for changes in ({"shaders/lib/b.comp": compute(body="oops;")}, {}):
        assert "lib/b.comp:4: error: 'oops'" in build(changes, ok=False)
    build({"shaders/lib/b.comp": None})
    assert seen() == "1 3"
