"""`header_to` writes each module as a C array, among the user's files."""

import re
import shutil
import subprocess

import pytest

from shader_assets.errors import ConfigError
from tests.support.projects import Workspace, compute, visible_files

BY_STEM = "header_to = 'gen/{stem}.{variant}.h'\n"
FROM_DXC = "#if 0\r\n; a\r\n#endif\r\n\r\nconst unsigned char g[] = {\r\n  0x03, 0x02, 0x23, 0x07};\r\n"


def array(path):
    name, items = re.search(
        r"const unsigned char (\w+)\[\] = \{(.*)\};", path.read_text(), re.DOTALL
    ).groups()
    return name, bytes(int(item, 16) for item in items.split(","))


@pytest.mark.full
@pytest.mark.parametrize("compiler", [("gcc", "-std=c99"), ("g++", "-xc++")])
def test_a_program_gets_the_modules_bytes_aligned_for_vulkan(workspace, compiler):
    settings = f"{BY_STEM}header_variable = 'g_{{dir}}_{{stem}}_{{variant}}'\nvariants.N = [1, 2]"
    workspace.write({"a.comp": compute("N")}).configure(settings).build_well()
    main = "int main(void) { fwrite(A, 1, sizeof A, stdout); return __alignof__(A) % 4; }"
    workspace.write({"main.c": f'#include <stdio.h>\nstatic\n#include "gen/a.comp.N-2.h"\n{main}\n'})
    options = ["-DA=g_a_comp_N_2", "-Wall", "-Wpedantic", "-Werror", "main.c", "-o", "main"]
    subprocess.run([*compiler, *options], cwd=workspace.root, check=True)
    assert subprocess.check_output([workspace.root / "main"]) == workspace.module("a.comp.N-2")


@pytest.mark.full
def test_slangcs_form_replaces_slangcs_header_and_gives_cpp_words_and_a_size(workspace):
    theirs = (
        "const uint32_t a[] = \n{\n    0x07230203, 0x00010600, \n};\n\nconst size_t a_sizeInBytes = 8;\n\n"
    )
    main = """#include "gen/a.comp.h"
        #include <cstdio>
        #include <span>
        static_assert(sizeof a_comp == a_comp_sizeInBytes);
        int main() { fwrite(std::span<const uint32_t>(a_comp).data(), 1, a_comp_sizeInBytes, stdout); }"""
    settings = f"{BY_STEM}header_variable = '{{name}}'\n"
    workspace.write({"a.comp": compute(), "gen/a.comp.h": theirs, "main.cpp": main})
    workspace.configure(f"{settings}header_style = 'slangc'").build_well()
    subprocess.run(["g++", "-std=c++20", "-Wall", "-Werror", "main.cpp"], cwd=workspace.root, check=True)
    assert subprocess.check_output([workspace.root / "a.out"]) == workspace.module("a.comp")
    shutil.copy(workspace.root / "gen/a.comp.h", workspace.root / "gen/b.comp.h")
    workspace.write({"b.comp": compute(2)}).configure(settings).build_well()
    for name in ("a.comp", "b.comp"):
        assert array(workspace.root / f"gen/{name}.h")[1] == workspace.module(name)


def test_a_header_is_checked_renewed_and_removed(workspace):
    header = workspace.root / "gen/a.comp.h"
    workspace.write({"a.comp": compute(), "b.comp": compute(3)}).configure(BY_STEM)
    assert "../gen/a.comp.h" in workspace.build(check=True).written and not header.exists()
    workspace.build_well()
    assert array(header) == ("g_main", first := workspace.module("a.comp"))
    workspace.write({"a.comp": compute(2)}).build_well(copies=False)
    assert array(header) == ("g_main", first)
    workspace.configure(f"{BY_STEM}header_variable = 'g_{{stem}}'").build_well()
    assert array(header) == ("g_a_comp", workspace.module("a.comp"))
    assert not workspace.build_well().written
    shutil.rmtree(workspace.out)
    (workspace.root / "a.comp").unlink()
    workspace.build_well()
    assert list(visible_files(header.parent)) == ["b.comp.h"]


def test_a_committed_header_is_renewed_in_a_fresh_clone(workspace, tmp_path):
    workspace.write({"a.comp": compute()}).configure(BY_STEM).build_well()
    committed = (workspace.root / "gen/a.comp.h").read_bytes().decode().replace("\n", "\r\n")
    clone = Workspace(tmp_path / "clone").write({"a.comp": compute(2), "gen/a.comp.h": committed})
    clone.configure(BY_STEM).build_well()
    assert array(clone.root / "gen/a.comp.h")[1] == clone.module("a.comp")


def test_only_a_header_with_just_a_module_is_replaced(workspace):
    own = {"gen/b.comp.h": "#define SIZE 4\n", "gen/c.comp.h": FROM_DXC + "int mine;\n"}
    own["gen/d.comp.h"] = FROM_DXC + FROM_DXC.replace("g[]", "other[]")
    own["gen/e.comp.h"] = FROM_DXC.replace("#endif", "#endif\n#ifndef MINE\n#define MINE\n#endif")
    own["gen/f.comp.h"] = FROM_DXC.replace("#endif", "#else\nint mine;\n#endif")
    shaders = {f"{name}.comp": compute() for name in "abcdef"}
    errors = workspace.write(shaders | own | {"gen/a.comp.h": FROM_DXC}).configure(BY_STEM).errors()
    assert len(errors) == len(own) and all(error.endswith("or change `header_to`") for error in errors)
    assert all((workspace.root / path).read_bytes() == text.encode() for path, text in own.items())
    assert array(workspace.root / "gen/a.comp.h")[1] == workspace.module("a.comp")


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ("header_to = 'all.h'\nvariants.N = [1, 2]", "tell them apart in `header_to`, with {dir}"),
        (f"{BY_STEM}header_variable = '{{stem}}'", "gives '2d.comp', which cannot name an array"),
        (f"{BY_STEM}header_variable = 'int{{entry}}'", "gives 'int', which cannot name an array"),
        (f"{BY_STEM}header_variable = '{{entry}}'", "gives '', which cannot name an array"),
        ("header_to = '{stem}.glsl'", "would become a source; change `header_to`"),
    ],
)
def test_a_header_that_cannot_be_written_is_an_error(workspace, settings, error):
    assert error in workspace.write({"2d.comp": compute()}).configure(settings).errors()[0]


@pytest.mark.parametrize("name", ["a[]; int b", "1{stem}", "g_{file}"])
def test_a_variable_that_can_be_no_identifier_is_refused_with_its_line(workspace, name):
    with pytest.raises(ConfigError, match=r"shaders\.toml:2: error: header_variable"):
        workspace.configure(f"{BY_STEM}header_variable = '{name}'").build()
