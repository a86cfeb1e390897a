import pytest
from msgspec import structs

from shader_assets import ConfigError
from shader_assets.builder import Builder
from tests.support.projects import compute


def load(workspace, settings, **files):
    workspace.write({"fx/a.comp": compute(), "fx/b.comp": compute()} | files).configure(settings)
    # A function equals only itself, so that field would make all projects differ.
    return structs.replace(Builder(workspace.root).plan().project, source_at=None)


LAYERED = """
targets = ["vulkan1.1", "vulkan1.3"]
include = ["top"]
defines = { A = 1, B = 1, C = 1 }
variants = { X = [0, 1], Y = [0] }
optimize = "size"

[sets.fx]
sources = ["fx/**"]
include = ["set"]
defines = { B = 2 }
optimize = "performance"

[[sets.fx.rules]]
match = "fx/*.comp"
defines = { C = true }
strip = true

[[sets.fx.rules]]
match = "fx/a.comp"
include = ["rule/inner"]
defines = { C = "x + 1" }
variants = { Y = [1, 4] }
targets = ["vulkan1.3"]
strip = false
"""


def test_the_nearer_setting_wins_and_some_merge(workspace):
    a, b = (shader.settings for shader in load(workspace, LAYERED).sets[0].shaders)
    assert (a.targets, b.targets) == (("vulkan1.3",), ("vulkan1.1", "vulkan1.3"))
    assert a.compile.include == ("rule/inner", "set", "top")
    assert a.compile.defines == (("A", "1"), ("B", "2"), ("C", "x + 1"))
    assert b.compile.defines == (("A", "1"), ("B", "2"), ("C", "1"))
    assert [variant.name for variant in a.variants] == ["X-0.Y-1", "X-0.Y-4", "X-1.Y-1", "X-1.Y-4"]
    assert (a.edit.optimize, a.edit.strip, b.edit.strip) == (("-O",), False, True)


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + LAYERED,
        LAYERED.replace("\n", "\r\n"),
        LAYERED.replace("vulkan", " Vulkan").replace("performance", "PERFORMANCE").replace('"fx/a', '"FX/A'),
        LAYERED.replace('"fx/a.comp"', r"'.\fx\a.comp'").replace('"rule/inner"', r"'rule\inner\'"),
        LAYERED.replace('["fx/**"]', '"fx/"'),
    ],
)
def test_a_file_as_people_save_it_means_the_same(workspace, saved):
    assert load(workspace, saved) == load(workspace, LAYERED)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('\ntargets = [\n  "vulkan9",\n]', "3: error: targets[0]: expected one of vulkan1.0, vulkan1.1,"),
        (
            "[sets.fx]\n\noptimise = 1",
            "3: error: sets.fx.optimise: no such setting here (did you mean optimize?)",
        ),
        ('optimize = "fast"', "1: error: optimize: expected one of none, size, performance, or a list"),
        ('optimize = ["--nope"]', "1: error: optimize[0]: expected a flag of spirv-opt, not '--nope'"),
        (
            '[[sets.fx.rules]]\nmatch = "*"\n[[sets.fx.rules]]\nmatch = "*"\nstrip = "yes"',
            "5: error: sets.fx.rules[1].strip: expected true or false, not 'yes'",
        ),
        ("[[sets.fx.rules]]\nstrip = true", "1: error: sets.fx.rules[0]: a rule needs `match`"),
        ('[sets."my set"]', "1: error: sets.my set: a set's name must be an identifier"),
        ("[sets.fx]\n[sets.FX]", "1: error: sets.fx: this set's file names would clash"),
        ("[sets.fx]\n[sets.fx_1]", "2: error: sets.fx_1: this set's file names would clash"),
        ('emit = ["c"]', "1: error: emit[0]: expected a name that this setting takes, not 'c'"),
        ('emit = ["packs"]', "(did you mean pack?)"),
        ('stage = "pixels"', "1: error: stage: expected a name that this setting takes, not 'pixels'"),
        ('edits = ["nope"]', "1: error: edits[0]: there is no pass `nope`; docs/reference/edits.md"),
        ('[cross.msl]\nplatform = "tv"', "2: error: cross.msl.platform: expected one of"),
        ("[cross.msl]\n\nembed = 1", "3: error: cross.msl.embed: expected true or false, not 1"),
        ("[cross.glsl]\nview_count = 0", "2: error: cross.glsl.view_count: Expected `int` >= 1"),
        ("[cross.glsl]\nversion = 330\nes = true", "1: error: cross: version 330 does not go with es"),
        ('defines = { "A B" = 1 }', "1: error: defines.A B: a define must be an identifier"),
        (r'defines = { A = "1\n#define B" }', "holds a control character"),
        ("defines = { A = '1 /*' }", "cannot end in a backslash or inside a comment"),
        ('variants = { A = ["../x"] }', "becomes part of a file name"),
        ('variants = { A = [1, "1"] }', "two variants would get the same file name"),
        ("variants = { A = [] }", "an axis needs at least one value"),
        (
            "variants = { A = [0] }\nexclude_variants = [{ B = 0 }]",
            "2: error: exclude_variants[0]: no variant has B",
        ),
        ("variants = { A = [0] }\nexclude_variants = [{ A = 0 }]", "every variant is excluded"),
        (
            "[variants]\n" + "".join(f"A{n} = [0, 1]\n" for n in range(40)),
            "1099511627776 variants of one shader are more than the limit of 65536",
        ),
        (
            '[sets.fx]\nexclude = ["/old"]',
            "2: error: sets.fx.exclude[0]: a glob starts at the project's folder",
        ),
        ('[sets.fx]\npipelines = { p = ["fx/c.comp"] }', "fx/c.comp is not a shader of this set"),
        ('[sets.fx]\ncpp_namespace = "a { }"', "expected a C++ namespace"),
        ('[tools]\ndxc = "no-such-dxc"', "2: error: tools.dxc: no program no-such-dxc"),
        ('[dagster]\ntimezone = "Mars"', "2: error: dagster.timezone: expected an IANA time zone"),
        ('[dagster]\nnightly = "25:00"', 'expected a time such as "02:30"'),
        ("budgets = { forbidden_capabilities = ['Float65'] }", "expected a SPIR-V capability"),
        ('out = "."', "the output folder cannot be the project's own folder"),
        ("strip =\xa0true", "the line has U+00A0 NO-BREAK SPACE"),
        ("a = 1\nb = ", "2: error: not valid TOML"),
        (r'include = ["lib\common"]', "write paths with / or in 'single quotes'"),
        (r'include = ["lib\fog"]', "write paths with / or in 'single quotes'"),
        ('out = "x"'.encode("utf-16-le"), "UTF-16"),
        (b"\n# caf\xe9", "2: error: this line is not UTF-8"),
    ],
)
def test_a_wrong_setting_names_its_place_and_what_is_allowed(workspace, settings, message):
    with pytest.raises(ConfigError) as refusal:
        load(workspace, settings)
    assert message in str(refusal.value)


ANY_LEVEL = (
    "at the top of shaders.toml (before any [table]), in [sets.NAME], in [[rules]] or in [profiles.NAME]"
)


@pytest.mark.parametrize(
    ("settings", "ending"),
    [
        ("optimise = 1", "here (did you mean optimize?)"),
        ("Strip = true", "here (did you mean strip?)"),
        ("target = 'vulkan1.1'", "here (did you mean targets?)"),
        ("include_dirs = []", "here (did you mean include?)"),
        ("hlsl.shader-model = '6.0'", "here (did you mean shader_model?)"),
        ("budgets.register = 1", "here (did you mean registers?)"),
        ("colour = 1", "here; docs/reference/settings.md lists the settings"),
        ("hlsl.shifts.x = 1", "here; allowed: t, s, b, u, spaces, slang"),
        ("[tools]\noptimize = 'size'", f"here; `optimize` goes {ANY_LEVEL}"),
        ("[hlsl]\noptimise = 'size'", f"here; `optimize` goes {ANY_LEVEL}"),
        ("variants = [{ name = 'a', strip = true }]", f"here; `strip` goes {ANY_LEVEL}"),
        ("[sets.fx]\nout = 'x'", "shaders.toml (before any [table]) or in [profiles.NAME]"),
        ("[[rules]]\nmatch = '*'\nemit = []", "(before any [table]), in [sets.NAME] or in [profiles.NAME]"),
        ("pipelines = {}", "here; `pipelines` goes in [sets.NAME]"),
        ("[sets.fx]\nmatch = '*'", "here; `match` goes in [[rules]]"),
        ("shader_model = '6.0'", "here; `shader_model` goes in [cross.hlsl] or in [hlsl]"),
        ("host_types.vec3 = 'V'", "here; `vec3` goes in [host_types.cpp] or in [host_types.rust]"),
        ("budgets.sampler = 1", "here; `sampler` goes in [budgets.descriptors]"),
        ("stage = 'fragmnet'", "not 'fragmnet' (did you mean fragment?)"),
        ("stage = 'sky'", "not 'sky'; docs/reference/settings.md lists the choices"),
        ("cross.msl.stage = 'vertx'", "(did you mean vertex?) - at `msl`"),
        ("cross.msl.allow = 'precice'", "not 'precice' (did you mean precise?)"),
        (
            "optimize = ['--loop-unrol']",
            "not '--loop-unrol' (did you mean --loop-unroll?)",
        ),
        ("dagster.timezone = 'Europe/Berlim'", "(did you mean Europe/Berlin?)"),
        ("sets.fx.pipelines.p = ['fx/c.comp']", "(did you mean fx/a.comp or fx/b.comp?)"),
    ],
)
def test_an_unknown_name_gets_the_nearest_ones_or_its_right_place(workspace, settings, ending):
    with pytest.raises(ConfigError) as refusal:
        load(workspace, settings)
    assert str(refusal.value).endswith(ending)


@pytest.mark.parametrize("size", ["1536", "'1.5 KB'", "'1.5kib'", "'1.5\xa0KB'"])
def test_a_size_may_have_a_unit_after_any_kind_of_space(workspace, size):
    assert load(workspace, f"cache_size = {size}").cache_size == 1536


@pytest.mark.parametrize("text", ['[{"name": "a"},\n]', '[{"name": "a",}]', "// low\n[]", "[] /* none */"])
def test_a_comment_or_a_last_comma_in_a_json_file_of_variants_is_named(workspace, text):
    with pytest.raises(ConfigError, match=r"v\.json:\d: error: not valid JSON: .*; JSON allows neither"):
        load(workspace, "variants = 'v.json'", **{"v.json": text})


def test_globs_that_match_nothing_are_warned_of(workspace):
    project = load(workspace, '[sets.fx]\nsources = ["fx", "fz"]\n[[sets.fx.rules]]\nmatch = "a.comp"')
    assert list(map(str, project.warnings)) == [
        "shaders.toml:2: warning: sets.fx.sources[1]: no shader matches",
        "shaders.toml:4: warning: sets.fx.rules[0].match: no shader matches",
    ]
