"""Wherever a build follows a file, so do lineage, discovery and `init`. The real compilers are the judges."""

import posixpath
import random

import pytest

from shader_assets.adopt.tree import Tree
from shader_assets.builder import Builder
from shader_assets.compilers.languages import LANGUAGES
from shader_assets.compilers.unit import CompileOptions, Unit
from shader_assets.project.lineage import Lineage
from shader_assets.project.model import Settings, Shader
from shader_assets.source.includes import Search, Walker
from tests.support.projects import compute

KERNEL = '[shader("compute")] [numthreads(1, 1, 1)] void main() {}\n'
MARKDOWN = (
    '# Notes on *.slang and lib/*\n\n#include "prose.h"\n\n```slang\n%s\n```\n\n```cpp\nimport cpp;\n```\n'
)


def lineage(workspace):
    planned = Builder(workspace.root, cache=workspace.cache, jobs=1).plan()
    (shader,) = planned.project.sets[0].shaders
    return Lineage(planned.files.read).files(shader)


def test_lineage_has_an_include_that_is_continued_with_a_backslash(workspace):
    workspace.write({"a.comp": compute("N", '#include \\\n  "n.h"'), "n.h": "#define N 3\n"}).build_well()
    assert workspace.workgroup("a.comp") == 3
    assert lineage(workspace) == ["a.comp", "n.h"]


def test_lineage_has_a_module_in_markdown_and_what_its_code_imports(workspace):
    files = {"a.slang": f"import notes;\n{KERNEL}", "notes.slang.md": MARKDOWN % "import deep;"}
    workspace.write(files | dict.fromkeys(["deep.slang", "cpp.slang", "prose.h"], "\n")).build_well()
    assert lineage(workspace) == ["a.slang", "notes.slang.md", "deep.slang"]


def test_lineage_has_the_include_of_each_variant(workspace):
    head = "#define TEXT(x) #x\n#define PATH(name) TEXT(name.h)\n#include PATH(KIND)\n"
    workspace.write({"a.slang": head + KERNEL} | {f"{kind}.h": "\n" for kind in ("wood", "iron", "ice")})
    workspace.configure('variants.KIND = ["wood", "iron"]').build_well()
    assert lineage(workspace) == ["a.slang", "wood.h", "iron.h"]


@pytest.mark.parametrize("has_namesake", [False, True])
def test_a_header_is_walked_again_only_where_another_includer_has_a_file_for_it(has_namesake):
    files = {"a.comp": b'#include "x/x.h"\n#include "y/y.h"', "lib/shared.h": b'#include "n.h"', "x/n.h": b""}
    files |= dict.fromkeys(["x/x.h", "y/y.h"], b'#include "../lib/shared.h"')
    files |= {"y/n.h": b""} if has_namesake else {}
    walker = Walker(lambda path: files.get(posixpath.normpath(path)))
    possible = walker.may_include(Search(("a.comp",), (), outward=True), ["include"], {})
    assert possible.sources.keys() == files.keys()
    assert not possible.missing  # A second visit, by way of `y`, would miss `n.h` without the namesake.


def test_lineage_has_a_file_of_limits_and_goes_on_past_a_file_that_is_not_text(workspace):
    files = {"a.comp": compute(1, '#include "wide.h"\n#include "b.h"'), "wide.h": "x".encode("utf-16-le")}
    workspace.write(files | {"b.h": "", "gpu.conf": ""}).configure('compiler_args.glslang = ["gpu.conf"]')
    assert lineage(workspace) == ["a.comp", "wide.h", "b.h", "gpu.conf"]


@pytest.mark.parametrize(
    ("head", "path", "text"),
    [
        ('#inc\\\nlude /* a\nb */ "body.h"', "body.h", KERNEL),
        ("module a;\n__include\n  the_\\\npart;", "the-part.slang", f"implementing a;\n{KERNEL}"),
        ("module a;\n#define PART(x) __include x;\nPART(part)", "part.slang", f"implementing a;\n{KERNEL}"),
        ("module a;\n__include part;", "part.slang.md", MARKDOWN % f"implementing a;\n{KERNEL}"),
    ],
)
def test_discovery_and_init_follow_what_a_build_does(workspace, head, path, text):
    workspace.write({"fx/a.slang": f"{head}\n", f"lib/{path}": text})
    assert Tree(workspace.root).include_folders("fx/a.slang") == ("lib",)
    assert workspace.configure('include = ["lib"]').build_well().diagnostics == []
    assert workspace.workgroup("fx/a.slang.main") == 1


def test_init_follows_an_include_that_a_given_macro_names(workspace):
    workspace.write({"fx/a.hlsl": f"#include CONFIG\n{KERNEL}", "lib/config.h": ""})
    assert Tree(workspace.root, {"CONFIG": '"config.h"'}).include_folders("fx/a.hlsl") == ("lib",)


INCLUDES = [
    '#include "{}"',
    "#include <{}>",
    '#include \\\n"{}"',
    '  # /* a\n#include "unread.h" */ include /* b */ "{}" // c',
    '/* a\n*/ #include"{}"',
    '// a \\\\\n#include "unread.h"\n#include "{}"',
    '#if 0 \\\n|| 1\n#include "{}"\n#endif',
    '#if 0\n#include "unread.h"\n#else\n#include "{}"\n#endif',
    '#ifdef ON\n#include "{}"\n#endif',
]
THROUGH_MACROS = [
    '#inc\\\nlude "{}"',
    '#undef NAME\n#define NAME \\\n"{}"\n#include NAME',
    "#undef TEXT\n#define TEXT(x) #x\n#include TEXT({})",
]
IMPORTS = [
    "import {};",
    'import "{}";',
    "__exported import /* a\nb */\n{} ;",
    "im\\\nport {};",
    "#undef NAME\n#define NAME {}\nimport NAME;",
    "#undef USE\n#define USE(x) import x;\nUSE({})",
]


def random_project(rng, language):
    """A shader and layers of headers and modules. Most names are in several folders, so order matters."""
    forms = INCLUDES + THROUGH_MACROS * (language == "slang")

    def links(layer):
        lines = [rng.choice(forms).format(f"h{layer}{rng.choice('ab')}.h") for _ in range(2)]
        if language == "slang":
            lines.append(rng.choice(IMPORTS).format(f"m_{layer}"))
        if layer == 1:
            lines.append(f'#include "../{rng.choice(["x", "y"])}/h2a.h"')
        return "\n".join(lines) + "\n" if layer < 3 else "\n"

    head = links(0)
    files = {"fx/main": compute(1, head) if language == "glsl" else head + KERNEL, "lib/unread.h": "\n"}
    for layer in range(3):
        for name in (f"h{layer}a.h", f"h{layer}b.h"):
            folders = ["lib", *rng.sample(["fx", "x", "y"], 2), *(["x", "y"] if name == "h2a.h" else [])]
            files |= {f"{folder}/{name}": links(layer + 1) for folder in folders}
        module, code = f"lib/m{rng.choice('_-')}{layer}.slang", links(layer + 1)
        files |= rng.choice([{module: code}, {f"{module}.md": MARKDOWN % code}])
    return {
        path: (rng.choice(["", "\ufeff"]) + text.replace("\n", rng.choice(["\n", "\r\n"]))).encode()
        for path, text in files.items()
    }


@pytest.mark.parametrize("language", ["glsl", "hlsl", "slang"])
@pytest.mark.parametrize("seed", range(12))
def test_every_file_that_a_compiler_reads_is_in_the_lineage(language, seed):
    files, seen = random_project(random.Random(seed), language), set()

    def read(path):
        return files.get(posixpath.normpath(path))

    def noting(path):
        seen.update([posixpath.normpath(path)] if read(path) else [])
        return read(path)

    options = CompileOptions(include=("lib",), defines=(("ON", "1"),))
    unit = Unit("fx/main", "compute", "vulkan1.3", options, "main" if language != "glsl" else None, language)
    LANGUAGES[language].compiler(options, {}).load().compile_unit(unit, files[unit.path], noting)
    shader = Shader(unit.path, language, ((unit.entry, unit.stage),), Settings(compile=options))
    listed = set(Lineage(read).files(shader))
    assert len(seen) > 3 and seen <= listed
    assert "lib/unread.h" not in listed
