"""The rule of verdicts, tried by running a host from before each random edit with the modules after it."""

import copy
import os
import random
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from shader_assets.builder import Builder
from shader_assets.layout.files import read_folder
from shader_assets.layout.verdict import judge, overall_verdict
from tests.layout.random_pipelines import BODY_EDITS, OTHER_EDITS, STAGES, Shaders
from tests.outputs.hosts import on_lavapipe

HOST = Path(__file__).with_name("old_host.cpp")
SEEDS = int(os.environ.get("SHADER_ASSETS_TEST_SEEDS", "1"))
EDITS = 40


def fill(shaders, built):
    """C++ that writes each member's value through the generated structs."""

    def struct_of(stage, name):
        layout = built.modules[f"vulkan1.3/s/{shaders.module(stage)}"]
        names = [r.type_name for r in (*layout.descriptors, *layout.push_constants) if r.name == name]
        names += [b.name for b in layout.referenced if b.name.startswith(name.title())]
        array = [d for d in layout.descriptors if d.name == name and "[]" in d.members[0].type]
        found = array[0].members[0].type_name if array else next(iter(names), None)
        return found and f"layout::{shaders.module(stage).replace('.', '_')}::{identifier(found)}"

    lines = [f"{struct_of('vert', 'place')} place{{}};"]
    for block in shaders.blocks:
        if struct := next(filter(None, (struct_of(stage, block.name) for stage in STAGES)), None):
            name = block.name
            lines += [f"{struct} {name}[2]{{}};"]
            lines += [f"set_last({name}[1].{member.name}, {member.value});" for member in block.members]
            if block.kind == "push":
                lines += [f"std::memcpy(pushed, &{name}[1], sizeof {name}[1]);"]
            elif block.kind == "pointer":
                lines += [f"place.address = upload({name}).address;"]
            else:
                is_array = block.expression(shaders.language) != name
                lines += [f'buffers["{name}"] = upload({name}{"" if is_array else "[1]"});']
    return "\n".join([*lines, 'buffers["place"] = upload(place);'])


def identifier(name):
    return name.replace(".", "_")


def works(host, workspace, shaders):
    modules = [workspace.out / "vulkan1.3" / "s" / f"{shaders.module(stage)}.spv" for stage in STAGES]
    done = subprocess.run([host, *modules], capture_output=True, text=True, env=on_lavapipe(), timeout=60)
    if done.returncode:
        return False, done.stderr or f"status {done.returncode}"
    return list(
        map(int, done.stdout.split())
    ) == shaders.expected(), f"{done.stdout} for {shaders.expected()}"


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("language", ["glsl", "slang", "hlsl"])
def test_an_old_host_works_with_every_edit_that_is_not_called_breaking(workspace, language, seed):
    rng = random.Random(f"{language} {seed}")
    first = Shaders.random(rng, language)
    stages = [first.path(stage) for stage in STAGES]
    # Debian's layers do not know the number by which a module names Slang as its source language.
    settings = "strip = true\nscalar_layout = true"
    workspace.configure(f"{settings}\nemit = ['cpp-layout']\n[sets.s]\npipelines.p = {stages}")
    workspace.write(first.files()).build_well()
    old, host = read_folder(workspace.out), workspace.top / "host"
    (workspace.top / "fill.inc").write_text(fill(first, old))
    includes = [f"-I{folder}" for folder in (workspace.top, workspace.out / "vulkan1.3")]
    subprocess.run(["g++", "-std=c++17", *includes, HOST, "-lvulkan", "-o", host], check=True)
    assert works(host, workspace, first)[0], works(host, workspace, first)[1]

    seen = Counter()
    with Builder(workspace.root, cache=workspace.cache, jobs=1) as builder:
        for _ in range(EDITS):
            edits = rng.choices(BODY_EDITS, k=rng.randint(0, 2))
            others = rng.choices(OTHER_EDITS, k=rng.randint(0 if edits else 1, 2))
            shaders = copy.deepcopy(first)
            for edit in [*others, *edits]:
                edit(shaders, rng)
                shaders.forget_lost_reads()
            workspace.write(shaders.files())
            result = builder.build()
            assert result.ok, "\n".join(map(str, result.diagnostics))
            verdict = overall_verdict(judge(old, read_folder(workspace.out)))
            is_right, why = works(host, workspace, shaders)
            story = f"{[edit.__name__ for edit in others + edits]}\n{verdict}\n{why}"
            assert is_right or verdict.change == "breaking", story
            assert others or verdict.change in ("none", "code"), story
            seen[verdict.change, "works" if is_right else "fails"] += 1
    print(dict(seen))
    # The host can fail, and the verdict is not simply always the worst.
    assert all(seen[pair] for pair in [("breaking", "fails"), ("compatible", "works"), ("code", "works")])
