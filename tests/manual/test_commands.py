"""Every command's help is complete, its examples work, and the reference page has the same text."""

import shlex
import shutil

import click
import pytest

from tests.edits.support import sample
from tests.manual.pages import Reader
from tests.support.tools import CONTRACTS
from tools import generate_commands

CONTEXTS = list(generate_commands.contexts())
EXAMPLES = [
    (context, example) for context in CONTEXTS for example in generate_commands.examples(context.command)
]
SOURCES = {
    "shaders/lit.frag": "#version 450\nlayout(binding = 0) uniform Scene { vec4 tint; } scene;\n"
    "layout(location = 0) out vec4 colour;\nvoid main() { colour = scene.tint; }\n",
    "game/shaders.toml": "profiles.release.strip = true\n",
    "sprite.slang": '[shader("fragment")] float4 main() : SV_Target { return 1; }\n',
}


def never_ends(example):
    return example.split()[1] == "dev" or "watch" in example


def test_the_reference_page_is_current():
    page = generate_commands.PAGE.read_text(encoding="utf-8")
    assert page == generate_commands.render(), "run `python -m tools.generate_commands`"


@pytest.mark.parametrize("context", CONTEXTS, ids=lambda context: context.command_path)
def test_a_command_has_a_whole_summary_an_example_and_help_for_each_option(context):
    command = context.command
    summary = command.help.partition("\n")[0]
    assert summary.endswith(".") and not summary.split()[0].endswith("s"), "write it as an order: Build ..."
    assert f"  {summary}\n" in click.Context(context.parent.command, terminal_width=78).get_help() + "\n"
    examples = generate_commands.examples(command)
    assert examples and all(example.startswith(context.command_path) for example in examples)
    options = [option for option in command.params if isinstance(option, click.Option)]
    assert [option.name for option in options if not (option.get_help_record(context) and option.help)] == []


def test_a_mistyped_command_suggests_the_nearest(workspace):
    done = workspace.cli("biuld")
    assert done.returncode == 2 and "No such command 'biuld'. Did you mean 'build'?" in done.stderr


def test_the_examples_that_run_until_stopped_are_accepted(tmp_path, monkeypatch):
    (tmp_path / "shaders").mkdir()
    monkeypatch.chdir(tmp_path)
    for context, example in EXAMPLES:
        if never_ends(example):
            arguments = shlex.split(example)[len(context.command_path.split()) :]
            assert context.command.make_context(context.info_name, arguments).args == []


@pytest.mark.full
def test_all_other_examples_succeed(tmp_path):
    reader = Reader(tmp_path)
    for path, text in SOURCES.items():
        reader.follow_block(f"text file={path}", text)
    reader.run("git init -q -b main && git add . && git commit -q -m first && shader-assets build shaders")
    reader.run("mkdir old new; for to in . old new; do cp shaders/build/*/*/lit.frag.spv $to; done")
    for context, example in EXAMPLES:
        if context.info_name == "generate-spirv":  # These come last, so no build finds their shaders.
            shutil.copytree(CONTRACTS / "generate-spirv", reader.folder, dirs_exist_ok=True)
        elif context.info_name == "spvedit":
            shutil.copytree(CONTRACTS / "spvedit", reader.folder, dirs_exist_ok=True)
            (reader.folder / "in.spv").write_bytes(sample())
        if not never_ends(example):
            reader.run(example)
        if context.info_name == "init":  # `diff --since` would call its new settings a breaking change.
            reader.run("git add . && git commit -q -m settings")
