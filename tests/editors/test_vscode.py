"""`editor`, and what it does to a settings file that the user also writes."""

import shutil

import pytest

from tests.editors.support import loads, run
from tests.support.projects import compute

PATHS, MACROS = "slang.additionalSearchPaths", "slang.predefinedMacros"
INCLUDES, DEFINES = "shader-validator.includes", "shader-validator.defines"
SLANG = '[shader("compute")] [numthreads(1, 1, 1)] void main() {}\n'


@pytest.fixture
def game(workspace):
    (workspace.top / ".git").mkdir()
    workspace.settings = workspace.top / ".vscode/settings.json"
    workspace.write({"a.comp": compute(), "lib/a.h": "", "more/a.h": "", "../engine/a.h": ""})
    return workspace.configure('include = ["lib", "../engine"]\ndefines = { QUALITY = 2 }\n')


def update(game, *arguments):
    """Runs `editor` twice, and returns the settings and the notes. The second run must change nothing."""
    notes, first = run(game.root, "editor", *arguments).stderr, game.settings.read_bytes()
    assert run(game.root, "editor", *arguments).stdout.startswith("nothing to change in ")
    assert game.settings.read_bytes() == first
    return loads(first.decode("utf-8-sig", "replace")), notes


def test_each_extension_gets_paths_from_the_workspace_in_the_form_that_it_reads(game):
    found, notes = update(game)
    assert (found[PATHS], found[MACROS]) == (["project/lib", "engine"], ["QUALITY=2"])
    assert found[INCLUDES] == ["${workspaceFolder}/project/lib", "${workspaceFolder}/engine"]
    assert (found[DEFINES], notes) == ({"QUALITY": "2"}, "")
    assert not game.out.exists()


def test_the_users_text_stays_and_comes_back_whole_when_the_project_drops_everything(game):
    lines = [
        "\ufeff// Ours",
        "{",
        '\t"url": "http://a/*b*/", // why',
        f'\t"{MACROS}": ["MINE"],',
        f'\t"{DEFINES}": {{',
        '\t\t"MINE": "1" /* mine */',
        "\t},",
        "\t// the end",
        "}",
    ]
    original = "\r\n".join(lines).encode() + b" // caf\xe9"
    game.write({"../.vscode/settings.json": original})
    update(game)
    text = game.settings.read_bytes().decode(errors="replace")
    assert text.startswith("\r\n".join(lines[:3])) and "\n" not in text.replace("\r\n", "")
    assert '["MINE", "QUALITY=2"],' in text
    assert '\t\t"MINE": "1", /* mine */\r\n\t\t"QUALITY": "2"\r\n\t},' in text
    assert f'\t"{PATHS}": [\r\n\t\t"project/lib",\r\n\t\t"engine"\r\n\t],\r\n' in text
    update(game.configure(""))
    assert game.settings.read_bytes() == original


def test_only_our_own_entries_follow_the_project(game):
    mine = f'{{"{PATHS}": ["./project/lib/", "sdk"], "{DEFINES}": {{"QUALITY": "9", "SAME": "1"}}}}'
    game.write({"../.vscode/settings.json": mine})
    game.configure(
        'include = ["lib", "more", "../engine"]\ndefines = { QUALITY = 2, SAME = 1, A = 1, B = 1 }'
    )
    found, notes = update(game)
    assert found[PATHS] == ["./project/lib/", "sdk", "project/more", "engine"]
    assert f"{DEFINES} keeps QUALITY=9, although the project has QUALITY=2" in notes
    game.settings.write_text(game.settings.read_text().replace('"B": "1"', '"B": "edited"'))
    found, _ = update(game.configure('include = ["../engine", "more"]\ndefines.A = \'"x=y"\''))
    assert found[PATHS] == ["./project/lib/", "sdk", "engine", "project/more"]
    assert found[DEFINES] == {"QUALITY": "9", "SAME": "1", "A": '"x=y"', "B": "edited"}
    assert found[MACROS] == ['A="x=y"']
    assert MACROS not in update(game.configure(""))[0]


def test_projects_share_a_workspace_and_a_moved_one_leaves_nothing_behind(game):
    game.write(
        {"../other/b.comp": compute(), "../other/shaders.toml": 'include = ["../engine"]\ndefines.B = 1'}
    )
    update(game)
    assert update(game, "../other")[0][MACROS] == ["QUALITY=2", "B=1"]
    found, _ = update(game.configure(""))
    assert (found[PATHS], found[MACROS]) == (["engine"], ["B=1"])
    shutil.move(game.top / "other", game.top / "moved")
    found, _ = update(game.write({"../moved/shaders.toml": "defines.C = 1"}), "../moved")
    assert (found[MACROS], list(found["shader-assets.written"])) == (
        ["C=1"],
        ["moved"],
    ) and PATHS not in found


def test_a_macro_gets_the_value_of_most_shaders_that_mention_it(game):
    uses = {"a": "LEVEL SHADOW", "b": "LEVEL SHADOW", "c": "LEVEL SHADOW LIGHTS", "d": "", "e": "", "f": ""}
    for name, macros in uses.items():
        game.write(
            {f"{name}.comp": compute(head="".join(f"#ifdef {macro}\n#endif\n" for macro in macros.split()))}
        )
    game.write({"s.slang": SLANG}).configure(
        'include = ["lib"]\ndefines.LEVEL = 1\n[[rules]]\nmatch = "[ab].comp"\ndefines.LEVEL = 2\n'
        '[[rules]]\nmatch = "c.comp"\ndefines.SHADOW = 1\nvariants.LIGHTS = [4, 8]\ninclude = ["more"]\n'
    )
    found, notes = update(game)
    assert (found[DEFINES], found[MACROS]) == ({"LEVEL": "2", "LIGHTS": "4"}, ["LEVEL=1"])
    assert found[INCLUDES] == ["${workspaceFolder}/project/more", "${workspaceFolder}/project/lib"]
    assert "LEVEL is `2` in the editor, unlike in c.comp" in notes
    assert "SHADOW is undefined in the editor, unlike in c.comp" in notes
    assert update(game, "--variant", "LIGHTS=8")[0][DEFINES]["LIGHTS"] == "8"
    assert (
        "no shader has the variant LIGHTS=9"
        in run(game.root, "editor", "--variant", "LIGHTS=9", status=2).stderr
    )


def test_a_missing_folder_is_left_out_and_only_a_whole_path_outside_stays_whole(game, tmp_path_factory):
    sdk = tmp_path_factory.mktemp("sdk").as_posix()
    found, notes = update(game.configure(f"include = ['none', '{sdk}', '{game.root / 'lib'}', '..']"))
    assert found[INCLUDES] == [sdk, "${workspaceFolder}/project/lib", "${workspaceFolder}"]
    assert "none is left out" in notes


def test_a_profile_gives_its_own_macros(game):
    game.configure("defines.QUALITY = 2\n[profiles.low]\ndefines.QUALITY = 0\n")
    assert update(game, "--profile", "low")[0][MACROS] == ["QUALITY=0"]


def test_the_workspace_is_never_the_home_folder(game, monkeypatch):
    monkeypatch.setattr("pathlib.Path.home", lambda: game.top)
    assert run(game.top, "editor", "project").stdout == "wrote project/.vscode/settings.json\n"
    assert loads((game.root / ".vscode/settings.json").read_text())[PATHS] == ["lib", "../engine"]
    assert run(game.top, "editor", "project", "--workspace", ".").stdout == "wrote .vscode/settings.json\n"


def test_a_linked_file_stays_a_link_and_a_nested_key_is_used(game):
    game.write({"../shared.json": '{"slang": {"predefinedMacros": ["MINE"]}}', "../.vscode/other": ""})
    game.settings.symlink_to("../shared.json")
    found, _ = update(game)
    assert found["slang"] == {"predefinedMacros": ["MINE", "QUALITY=2"]} and MACROS not in found
    assert game.settings.is_symlink()


@pytest.mark.parametrize("text", ["", "// nothing yet", "{}", "{ // open\n}"])
def test_a_file_without_settings_is_filled(game, text):
    assert update(game.write({"../.vscode/settings.json": text}))[0][MACROS] == ["QUALITY=2"]
    assert game.settings.read_text().startswith(text.rstrip("\n}"))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b'{\n"a": 1\n"b": 2}', ":3: error: expected `,` or `}`"),
        (b'{\n"shader-validator.defines": []}', ":2: error: shader-validator.defines must be an object"),
        (
            b'{"shader-assets.written": {\n".": 1}}',
            ":2: error: this entry of shader-assets.written is damaged",
        ),
        ("{}".encode("utf-16"), ":1: error: the file is in UTF-16"),
    ],
)
def test_a_damaged_file_is_an_error_and_stays(game, data, message):
    game.write({"../.vscode/settings.json": data})
    assert f"../.vscode/settings.json{message}" in run(game.root, "editor", status=2).stderr
    assert game.settings.read_bytes() == data


def test_a_read_only_file_is_left_as_it_is(game):
    game.settings.parent.mkdir()
    game.settings.write_text("{}")
    game.settings.chmod(0o444)
    assert "settings.json: error: the file is read-only" in run(game.root, "editor", status=1).stderr
    assert game.settings.read_text() == "{}"


def test_a_users_entry_that_can_be_no_path_stays(game):
    game.settings.parent.mkdir()
    game.settings.write_text(f'{{"{PATHS}": ["\\ud800", "\\u0000"]}}')
    assert update(game)[0][PATHS] == ["\ud800", "\0", "project/lib", "engine"]
