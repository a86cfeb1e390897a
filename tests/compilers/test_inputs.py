"""Which files are read for a compiler's program. Each read, found or not, is a dependency."""

import pytest

from shader_assets.compilers import programs
from shader_assets.compilers.inputs import Inputs
from shader_assets.compilers.unit import Unit
from shader_assets.errors import Diagnostic, ShaderError
from shader_assets.source.includes import Search


class Reader:
    def __init__(self, files):
        self._files, self.seen = files, set()

    def __call__(self, path):
        self.seen.add(path)
        return self._files[path].encode() if path in self._files else None


def gathered(files, folders=(), macros=None):
    """The first file is the main one."""
    read = Reader(files)
    inputs = Inputs(Search((next(iter(files)),), folders, macros or {}, outward=True), read)
    inputs.gather()
    return inputs, read.seen


@pytest.mark.parametrize(("level", "taken"), [("0", "low.h"), ("1", "mid.h"), ("2", "high.h")])
def test_only_the_branch_that_is_taken_is_read(level, taken):
    main = """#include "levels.h"
        #if LEVEL < MID
        #include "low.h"
        #elif LEVEL == \\
            MID // or so
        #include "mid.h"
        #else
        #include "high.h"
        #endif
        #ifdef __cplusplus
        #include "host.h"
        #endif"""
    levels = '#ifndef __LEVELS_H__\n#define __LEVELS_H__\n#include "levels.h"\n#define MID 1\n#endif'
    files = {"a.hlsl": main, "levels.h": levels} | dict.fromkeys(["low.h", "mid.h", "high.h", "host.h"], "")
    assert gathered(files, macros={"LEVEL": level})[1] == {"a.hlsl", "levels.h", taken}


def test_an_include_that_only_the_compiler_can_decide_is_read_when_it_asks():
    main = '#define F(x) x\n#if F(1)\n#include "b.h"\n#else\n#include "c.h"\n#endif'
    inputs, seen = gathered({"a.hlsl": main, "b.h": '#include "d.h"', "c.h": "", "d.h": ""})
    assert seen == {"a.hlsl"}
    assert inputs.ask("b.h")
    assert seen == {"a.hlsl", "b.h", "d.h"}
    assert not inputs.ask("b.h")
    assert not inputs.ask("nowhere.h")


@pytest.mark.parametrize(
    ("unused", "runs"), [("", 8), ("\0" * 9, 30), ("#if __has_include(Q(x))\n#endif", 30)]
)
def test_a_program_that_keeps_asking_gets_all_unless_one_cannot_be_read(unused, runs):
    names = [f"h{number}.h" for number in range(30)]
    includes = "".join(f'#include "{name}"\n' for name in names)
    main = f'#define F(x) x\n#if F(1)\n{includes}#else\n#include "unused.h"\n#endif'
    inputs, _ = gathered({"a.hlsl": main, "unused.h": unused} | dict.fromkeys(names, ""))
    assert sum(inputs.ask(name) for name in names if name not in inputs.files) == runs
    assert inputs.files.keys() >= set(names)


def test_failed_look_ups_count_and_later_folders_do_not():
    files = {"fx/a.hlsl": '#define H "x.h"\n#include H', "two/x.h": "", "three/x.h": ""}
    assert gathered(files, ("one", "two", "three"))[1] == {"fx/a.hlsl", "fx/x.h", "one/x.h", "two/x.h"}


@pytest.mark.parametrize("include", ['#if __UNKNOWN\n#include "x.h"\n#endif', "#include QUOTED(x.h)"])
def test_a_header_that_is_copied_for_one_include_does_not_hide_a_nearer_one_from_another(include):
    inputs, _ = gathered({"fx/a.hlsl": f"#include <x.h>\n{include}", "fx/x.h": "", "lib/x.h": ""}, ("lib",))
    assert inputs.files.keys() == {"fx/a.hlsl", "fx/x.h", "lib/x.h"}


def test_a_file_whose_presence_is_tested_is_there():
    files = {"a.hlsl": '#define HAS(x) __has_include(x)\n#if HAS("x.h") || HAS("y.h")\n#endif', "x.h": ""}
    inputs, seen = gathered(files)
    assert (inputs.files.keys(), "y.h" in seen) == ({"a.hlsl", "x.h"}, True)
    with pytest.raises(ShaderError, match=r"a\.hlsl:2: error: __has_include cannot be tracked"):
        gathered({"a.hlsl": "\n#if __has_include(QUOTED(x.h))\n#endif"})


def test_a_cycle_ends():
    assert gathered({"a.hlsl": '#include "b.h"\n' * 2, "b.h": '#include "a.hlsl"\n' * 2})[1] == {
        "a.hlsl",
        "b.h",
    }


def test_a_warnings_include_chain_reads_nothing_under_a_false_condition():
    read = Reader({"a.hlsl": '#if OFF\n#include "c.h"\n#endif\n#include "b.h"', "b.h": "", "c.h": ""})
    warning = Diagnostic("careful", "./b.h", 1, "warning")
    (placed,) = programs.with_include_chains(Unit("a.hlsl", None, "vulkan1.3"), [warning], read)
    assert (placed.path, placed.included_from, read.seen) == ("b.h", (("a.hlsl", 4),), {"a.hlsl", "b.h"})
