"""Profiles: what wins, where the outputs go, and what is refused."""

import json

import pytest
from click.shell_completion import ShellComplete
from click.testing import CliRunner

import shader_assets
from shader_assets.cli.app import cli
from shader_assets.errors import ConfigError
from tests.support.projects import compute, visible_files

TWO = """
[profiles.debug]
defines = { SIZE = 2 }
[profiles.Release]
defines = { SIZE = 3 }
strip = true
"""


def size(out, name="a.comp", shader_set="shaders"):
    manifest = json.loads((out / "vulkan1.3" / shader_set / f"{name}.json").read_bytes())
    return manifest["entry_points"][0]["workgroup_size"][0]


def command(workspace, *words):
    words = [*words, workspace.root, "--cache", workspace.cache, "-j1"]
    return CliRunner().invoke(cli, list(map(str, words)), catch_exceptions=False)


@pytest.fixture
def two(workspace):
    return workspace.write({"a.comp": compute("SIZE")}).configure("defines.SIZE = 1" + TWO)


def test_a_profile_wins_over_the_top_and_sets_and_loses_to_rules_and_the_caller(workspace):
    names = ["a.comp", "ruled.comp", "own.comp"]
    workspace.write(dict.fromkeys([*names, "probe.comp"], compute("SIZE + MORE"))).configure("""
        defines = { SIZE = 1, MORE = 10 }
        rules = [{ match = ["ruled.comp", "own.comp"], defines.SIZE = 4 }]
        [sets.fx]
        defines.SIZE = 2
        emit = ["cpp"]
        rules = [{ match = "own.comp", defines.SIZE = 5 }]
        [profiles.ship]
        defines.SIZE = 3
        emit = ["rust"]
        exclude = "probe.comp"
        rules = [{ match = "own.comp", defines.SIZE = 6 }]
    """)
    out = workspace.root / "build-ship"
    assert workspace.build_well().diagnostics == workspace.build_well(profile="ship").diagnostics == []
    assert [size(workspace.out, name, "fx") for name in [*names, "probe.comp"]] == [12, 14, 15, 12]
    assert [size(out, name, "fx") for name in names] == [13, 14, 16]
    assert [name for name in visible_files(out) if "/fx/" not in name or "probe" in name] == [
        "vulkan1.3/fx.rs"
    ]
    workspace.build_well(profile="ship", defines={"SIZE": 7})
    assert [size(out, name, "fx") for name in names] == [17, 17, 17]


def test_a_profile_gives_the_files_of_its_settings_and_switching_back_compiles_nothing(two):
    shared = two.top / "shared"
    for profile in ("debug", "RELEASE"):
        assert two.build_well(profile=profile).compiled == ["a.comp"]
    for profile in ("debug", "Release", "debug"):
        again = two.build_well(profile=profile)
        assert again.compiled == again.written == two.build_well(profile=profile, out=shared).compiled == []
        assert visible_files(shared) == visible_files(two.root / f"build-{profile}")
    assert not two.out.exists()
    two.configure("defines.SIZE = 3\nstrip = true\n")
    assert two.clean_outputs() == visible_files(two.root / "build-Release")


@pytest.mark.full
def test_no_profiles_outputs_become_sources_even_in_a_fresh_clone(workspace):
    workspace.write({"a.comp": compute()}).configure("""
        out = "made/spv/"
        sets.fx = { sources = ["**/*.comp", "**/*.spv", "**/*.glsl"], emit = ["glsl"] }
        profiles = { one = {}, two = { out = "dist" } }
    """)
    for profile in ("one", "two", None):
        workspace.build_well(profile=profile)
    for folder in ("made/spv", "made/spv-one", "dist"):
        (workspace.root / folder / ".shader-assets/.lock").unlink()
    for profile in ("one", "two", None):
        assert workspace.build_well(profile=profile).written == []
    workspace.write({"dist/b.comp": compute()})
    with pytest.raises(ConfigError, match="dist is the output or cache folder"):
        workspace.build()


def test_a_target_may_be_added_to_those_of_a_profile(workspace):
    workspace.write({"a.comp": compute()}).configure('profiles.old.targets = "vulkan1.0"')
    assert (
        "vulkan1.1/shaders/a.comp.spv" in workspace.build_well(profile="old", targets=["vulkan1.1"]).written
    )


@pytest.mark.parametrize(
    ("text", "profile", "message"),
    [
        ("", "fast", "there is no profile fast; shaders.toml has no [profiles.NAME] table"),
        (
            TWO,
            "relase",
            ":2: error: there is no profile relase (did you mean Release?); shaders.toml has debug,",
        ),
        (TWO + "optimize = 'fast'", "debug", ":7: error: profiles.Release.optimize: expected one of"),
        (TWO + "optimise = 'size'", None, ":7: error: profiles.Release.optimise: no such setting here (did"),
        (TWO + "emit = 'c#'", None, ":7: error: profiles.Release.emit: expected"),
        (TWO + "rules = [{ match = '*', strip = 1 }]", None, ":7: error: profiles.Release.rules[0].strip: "),
        (
            TWO + "cache = 'c'",
            None,
            ":7: error: profiles.Release.cache: no such setting here; `cache` goes at",
        ),
        (TWO + "out = '.'", None, ":7: error: profiles.Release.out: the output folder cannot be"),
        (TWO + "[profiles.release]", None, ":7: error: profiles.release: there is a profile Release already"),
        (TWO + "[profiles.'../a']", None, ":7: error: profiles.../a: a profile's name becomes part of"),
        (TWO + "[dagster]\nprofile = 'ship'", None, ":8: error: dagster.profile: there is no profile ship"),
        ("[profiles]\nstrip = true", None, ":2: error: profiles.strip: expected a table, not true"),
        ("[profile.release]", None, ":1: error: profile: no such setting here (did you mean profiles"),
    ],
)
def test_a_mistake_is_reported_at_its_line_whichever_profile_is_built(workspace, text, profile, message):
    with pytest.raises(ConfigError) as refusal:
        workspace.configure(text).build(profile=profile)
    assert message in str(refusal.value)


@pytest.mark.parametrize("setting", ["variants", "only_variants"])
def test_only_the_profile_that_is_built_needs_its_files(two, setting):
    two.configure(TWO + f"{setting} = 'later.json'").build_well(profile="debug")
    with pytest.raises(
        ConfigError, match=rf":7: error: profiles.Release.{setting}: there is no file later.json"
    ):
        two.build(profile="release")


def test_every_command_describes_the_profile_that_it_is_given(two):
    assert command(two, "build", "--profile", "release").exit_code == 0
    assert size(two.root / "build-Release") == 3
    for profile, is_built in (("release", True), ("debug", False)):
        assert (command(two, "build", "--check", "--profile", profile).exit_code == 0) == is_built
        assert ("nothing to do" in command(two, "explain", "--profile", profile).stdout) == is_built
    shipped = (two.root / "build-Release/vulkan1.3/shaders/a.comp.spv").stat().st_size
    sizes = shader_assets.report_table(two.root, cache=two.cache, jobs=1, profile="release")["size"]
    report = json.loads(command(two, "report", "--json", "--profile", "release").stdout)
    assert list(sizes) == [row["size"] for row in report["modules"]] == [shipped]


def test_the_shell_completes_the_names_of_profiles(two, monkeypatch):
    def offered(start, *words):
        return [item.value for item in ShellComplete(cli, {}, "", "").get_completions(list(words), start)]

    assert offered("", "build", str(two.root), "--profile") == ["debug", "Release"]
    assert offered("d", "diff", "--since", "HEAD", str(two.root), "--profile") == ["debug"]
    monkeypatch.chdir(two.root)
    assert offered("r", "dev", "--profile") == ["Release"]
    two.configure("[profiles")
    assert offered("", "build", "--profile") == []


@pytest.mark.parametrize("in_use", ["[{ VIEW = 1 }]", '{ "views/p.comp" = [{ VIEW = 1 }] }'])
def test_settings_may_name_the_shaders_that_a_profile_excludes(workspace, in_use):
    stage = "#version 450\nvoid main() {}\n"
    names = ["v.vert", "f.frag", "views/f.frag"]
    workspace.write({"views/h.hlsl": '[shader("pixel")] void ps() {}', "views/p.comp": compute("1 + VIEW")})
    workspace.write(dict.fromkeys(names, stage)).configure(f"""
        only_variants = {in_use}
        rules = [{{ match = "views/*.comp", variants.VIEW = [0, 1] }}, {{ match = "typo/*", strip = true }}]
        profiles.release.exclude = ["views"]
        [sets.fx]
        sources = ["*.vert", "*.frag", "views/*"]
        pipelines.lit = ["v.vert", "f.frag"]
        pipelines.normals = ["v.vert", "Views/f.frag"]
        pipelines.heat = ["v.vert", "views/h.hlsl:ps"]
    """)
    for profile, out, expected in [
        (None, "build", {"lit", "normals", "heat"}),
        ("release", "build-release", {"lit"}),
    ]:
        [warning] = workspace.build_well(profile=profile).diagnostics
        assert "rules[1].match: no shader matches" in str(warning)
        found = json.loads((workspace.root / out / "vulkan1.3/fx_pipelines.json").read_bytes())
        assert {name for name in ("lit", "normals", "heat") if f'"{name}"' in json.dumps(found)} == expected
    assert not (workspace.root / "build-release/vulkan1.3/fx/views").exists()


def test_the_name_is_added_to_the_folder_that_out_leads_to(workspace):
    workspace.write({"spv/src/a.comp": compute(), "spv/src/shaders.toml": 'out = ".."\n[profiles.ship]'})
    assert shader_assets.build(workspace.root / "spv/src", cache=workspace.cache, jobs=1, profile="ship").ok
    assert size(workspace.root / "spv-ship") == 1
