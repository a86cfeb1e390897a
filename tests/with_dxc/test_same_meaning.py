"""The Slang route and the expectations of tests/hlsl, against a real DXC."""

import json
import os
import random
import tomllib

import pytest

from shader_assets.spirv.target import STAGES, stage_named
from tests.hlsl import values
from tests.hlsl.interfaces import differences, record
from tests.hlsl.support import Built
from tests.hlsl.test_interfaces import CASES, RECORD
from tests.support.dxc import run_many
from tests.with_dxc import random_hlsl

SEEDS = range(60)


def _flags(rule):
    """Written from DXC's manual, and not taken from the product."""
    settings = tomllib.loads(rule)
    hlsl = settings.get("hlsl", {})
    flags = list(settings.get("compiler_args", {}).get("dxc", []))
    packing = "scalar" if settings.get("scalar_layout") else hlsl.get("packing", "vulkan")
    if packing != "vulkan":
        flags.append(f"-fvk-use-{packing}-layout")
    if hlsl.get("matrices") == "row-major":
        flags.append("-Zpr")
    if hlsl.get("types_16bit"):
        flags.append("-enable-16bit-types")
    for kind, shift in hlsl.get("shifts", {}).items():
        flags += [f"-fvk-{kind}-shift", str(shift), "all"]
    return flags


def _recorded(folder, rules):
    """The record of what DXC makes of each file that `rules` has the settings of."""
    commands = []
    for name, rule in rules.items():
        profile = STAGES[stage_named(name.split(".")[-2])].profile or "lib"
        words = ["-spirv", "-fspv-target-env=vulkan1.3", "-T", f"{profile}_6_6", *_flags(rule), name]
        keep = ["-fspv-preserve-bindings", "-fspv-preserve-interface"]
        commands += [[*words, "-Fo", f"{name}.used"], [*words, *keep, "-Fo", f"{name}.declared"]]
    assert [log for status, log in run_many(folder, commands) if status] == []
    return {
        name: record(*((folder / f"{name}.{end}").read_bytes() for end in ("used", "declared")))
        for name in rules
    }


def test_the_record_of_interfaces_is_what_this_dxc_gives(workspace):
    """With SHADER_ASSETS_RECORD set, it writes the record first."""
    workspace.write({name: text for name, (text, _) in CASES.items()})
    found = _recorded(workspace.root, {name: rule for name, (_, rule) in CASES.items()})
    if os.environ.get("SHADER_ASSETS_RECORD"):
        RECORD.write_text(json.dumps(found, indent=1) + "\n")
    assert json.loads(RECORD.read_text()) == found


@pytest.mark.parametrize("generate", [random_hlsl.buffers, random_hlsl.stages])
def test_random_declarations_get_the_same_interface(tmp_path, generate):
    generated = {seed: generate(random.Random(seed)) for seed in SEEDS}
    sources = {f"s{seed}.{stage}.hlsl": (text, rule) for seed, (stage, text, rule) in generated.items()}
    built, found = Built(tmp_path, sources), {}
    rules = {name: rule for name, (_, rule) in sources.items() if not built.messages(name)}
    recorded = _recorded(built.workspace.root, rules)
    for name in sources:
        if errors := built.messages(name):
            # Registers of different kinds may meet, with either compiler.
            found[name] = [str(each) for each in errors if "is used both as" not in each.text]
        else:
            found[name] = differences(built.layout(name), recorded[name])
    assert {name: each for name, each in found.items() if each} == {}
    assert len(built.result.failed) < len(SEEDS) / 4


@pytest.fixture(scope="module")
def built(tmp_path_factory, dxc):
    return Built(tmp_path_factory.mktemp("values"), values.SOURCES, f"tools.dxc = '{dxc}'")


@pytest.mark.parametrize("name", values.COMPUTED)
def test_the_expected_values_are_dxcs(built, name):
    values.check_computed(built, name)


@pytest.mark.parametrize("name", values.DRAWN)
def test_the_expected_colours_are_dxcs(built, name):
    values.check_drawn(built, name)
