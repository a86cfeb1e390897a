import pickle
import subprocess
import sys
import tomllib

import msgspec
import pytest

from shader_assets.edits.spec import Edit, parse, parse_argument
from shader_assets.errors import ConfigError


@pytest.mark.parametrize(
    ("argument", "table"),
    [
        ("strip", 'pass = "strip"'),
        ("tools.passes:tag", 'pass = "tools.passes:tag"'),
        ("passes:tag:level=2:text=a b", 'pass = "passes:tag", text = "a b", level = 2'),
        ("by-value:functions=ramp", 'pass = "by-value", functions = "ramp"'),
        ("decorate:target=0.1:set.Flat=true", 'pass = "decorate", target = "0.1", set = { Flat = true }'),
        ("remap-bindings:bindings.0.10=2,3", 'pass = "remap-bindings", bindings = { "0.10" = [2, 3] }'),
        (
            "specialize-length:arrays=f.0, g.1:id=0x10",
            'pass = "specialize-length", arrays = ["f.0", "g.1"], id = 16',
        ),
        (
            "set-constants:values.FAR=inf:freeze=A,3",
            'pass = "set-constants", values.FAR = inf, freeze = ["A", 3]',
        ),
        (
            "spirv-opt:flags=--switch-descriptorset=0:1",
            'pass = "spirv-opt", flags = ["--switch-descriptorset=0:1"]',
        ),
    ],
)
def test_an_argument_and_a_table_give_the_same_edit(argument, table):
    edit = parse_argument(argument)
    assert {edit} == {parse(tomllib.loads(f"edit = {{ {table} }}")["edit"])}
    assert (
        pickle.loads(pickle.dumps(edit)) == msgspec.json.decode(msgspec.json.encode(edit), type=Edit) == edit
    )


@pytest.mark.parametrize(
    ("item", "message"),
    [
        (3, "an edit is the name of a pass, or a table"),
        ({"flags": []}, "an edit is the name of a pass, or a table"),
        ("by_value", "there is no pass `by_value` (did you mean by-value?)"),
        ("../a.py:f", "there is no pass `../a.py:f`"),
        ("rename-entry", "rename-entry: it needs the parameter `to`"),
        (
            {"pass": "by-value", "function": "f"},
            "by-value has no parameter `function` (did you mean functions?)",
        ),
        ({"pass": "rename-entry", "to": "a", "stage": "pixl"}, "`pixl` is not a stage"),
        (
            {"pass": "keep-capabilities", "capabilities": ["Flot64"]},
            "no Capability `Flot64` (did you mean Float64",
        ),
        (
            {"pass": "decorate", "target": "a", "set": {"Location": -1}},
            "Location takes a whole number from 0 up",
        ),
        ({"pass": "decorate", "target": "a", "set": {"Flat": 1}}, "Flat takes true"),
        ({"pass": "decorate", "target": "a", "set": {"BuiltIn": "Nope"}}, "SPIR-V has no BuiltIn `Nope`"),
        ({"pass": "decorate", "target": "a"}, "give `set`, `remove` or both"),
        ({"pass": "remap-bindings", "sets": {"a": 1}}, "`a` is not one"),
        ({"pass": "specialize-length", "arrays": "a", "id": 0, "default": 0}, ">= 1 - at `default`"),
        ({"pass": "spirv-opt", "flags": "strip-debug"}, "`strip-debug` is not a flag"),
    ],
)
def test_a_wrong_edit_is_refused_with_what_is_allowed(item, message):
    with pytest.raises(ConfigError) as caught:
        parse(item)
    assert message in str(caught.value)


def test_checking_a_pass_without_enumerants_loads_no_grammar():
    program = (
        "import sys, shader_assets.edits.spec as spec; spec.parse_argument('strip'); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout.split()
    assert "shader_assets.edits.parameters" in loaded
    assert "shader_assets.spirv.grammar" not in loaded
