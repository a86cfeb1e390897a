import sys
import textwrap

import pytest

from shader_assets.spirv.module import Module
from tests.edits.support import apply, edit, refusal, run, shader

SHADER = "layout(binding = 0) buffer B { float n[]; }; void main() { n[0] = n[1] + n[2]; }"
SWAP = """
from shader_assets.spirv.enums import Op

def swap(module, to="FMul"):
    for instruction in module.instructions():
        if instruction.op == Op.FAdd:
            instruction.op = getattr(Op, to)
"""


def project(**files):
    return {
        f"{name.replace('__', '/', 1)}.py": textwrap.dedent(text).encode() for name, text in files.items()
    }


@pytest.mark.full
def test_a_teams_pass_changes_what_runs_and_takes_parameters():
    files = project(tools__passes=SWAP)
    assert run(edit(shader(SHADER), "tools.passes:swap", files=files), [0, 5, 3]) == [15, 5, 3]
    assert run(edit(shader(SHADER), "tools.passes:swap:to=FSub", files=files), [0, 5, 3]) == [2, 5, 3]


@pytest.mark.parametrize(
    "statement",
    [
        "from tools.numbers import VALUE",
        "from .numbers import VALUE",
        "from .numbers import *",
        "from . import numbers; VALUE = numbers.VALUE",
        "from tools import numbers; VALUE = numbers.VALUE",
        "import tools.numbers; VALUE = tools.numbers.VALUE",
        "import tools.numbers as n; VALUE = n.VALUE",
    ],
)
def test_imported_files_are_read_afresh_on_each_call(statement):
    loaded = set(sys.modules)
    for value in (1, 2):
        files = project(
            tools__passes=f"{statement}\ndef stamp(module): module.generator = VALUE",
            tools__numbers=f"VALUE = {value}",
        )
        assert Module.parse(edit(shader(SHADER), "tools.passes:stamp", files=files)).generator == value
    assert [name for name in set(sys.modules) - loaded if "numbers" in name.partition(".")[2]] == []


def test_a_file_saved_on_windows_may_use_dataclasses_libraries_and_project_files():
    text = """
        from __future__ import annotations
        import dataclasses, msgspec
        @dataclasses.dataclass
        class Stamp:
            value: int
        def stamp(module, read):
            module.generator = Stamp(msgspec.json.decode(read("stamp.json"))).value
            print("stamped")
    """
    files = {
        "p.py": b"\xef\xbb\xbf" + textwrap.dedent(text).replace("\n", "\r\n").encode(),
        "stamp.json": b"7",
    }
    spirv, messages = apply(shader(SHADER), "p:stamp", files=files)
    assert (Module.parse(spirv).generator, messages) == (7, ["note: p:stamp: stamped"])


def test_the_id_bound_is_raised_for_the_pass():
    text = """
        from shader_assets.spirv.enums import Op
        from shader_assets.spirv.module import Instruction
        def add(module): module.globals.append(Instruction(Op.TypeBool, [500]))
    """
    assert Module.parse(edit(shader(SHADER), "p:add", files=project(p=text))).bound == 501


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("def f(module):\n    1 / 0", "p.py:2: error: p:f: ZeroDivisionError: division by zero"),
        ("import helper\ndef f(module): helper.fail()", "helper.py:2: error: p:f: KeyError: 'x'"),
        ("\ndef f(module:", "p.py:2: error: p:f: SyntaxError: '(' was never closed"),
        ("import sys\ndef f(module): sys.exit(3)", "p.py:2: error: p:f: SystemExit: 3"),
        ("import absent_module", "p.py:1: error: p:f: ModuleNotFoundError: No module named 'absent_module'"),
        (
            "from shader_assets.errors import ShaderError\ndef f(module): raise ShaderError('no doubles')",
            "p.py:2: error: p:f: no doubles",
        ),
        ("def g(module): pass", "p.py:1: error: p:f: there is no function `f`"),
        ("\ndef f(module, level): pass", "p.py:2: error: p:f: f(module, level) does not fit its parameters"),
        ("def f(module): return 1", "p.py:1: error: p:f: a pass returns a Module or None, not int"),
        (
            "def f(module): module.globals[0].words[0] = -1",
            "p:f: it left something in the module that is not",
        ),
        ("def f(module): del module.globals[0]", "the pass p:f broke the module: not valid"),
    ],
)
def test_a_failure_is_placed_in_the_teams_file(text, message):
    files = project(p=text, helper="def fail():\n    {}['x']")
    assert refusal(shader(SHADER), "p:f", files=files).startswith(message)


def test_a_pass_must_be_a_file_of_the_project():
    assert refusal(shader(SHADER), "json:loads") == "json:loads: the project has no file json.py"
