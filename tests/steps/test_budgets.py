from tests.support.projects import compute

HEAD = """
layout(binding = 0) uniform sampler2D maps[3];
layout(binding = 1) buffer Result { double value; };
layout(push_constant) uniform Push { mat4 a; mat4 b; float c; };
"""


def test_each_breach_is_reported_and_fails_the_build(workspace):
    workspace.write({"a.comp": compute(1, HEAD, "value = c;"), "b.comp": compute()}).configure("""
        [budgets]
        size = "0.5 KB"
        push_constant_bytes = 128
        descriptors = { total = 4, combined_image_sampler = 2 }
        forbidden_capabilities = ["float64"]
    """)
    done = workspace.cli("build")
    assert done.returncode == 1
    assert done.stderr.splitlines() == [
        f"a.comp:1: error: over budget: size is {len(workspace.module('a.comp'))}, and the limit is 512",
        "a.comp:1: error: over budget: push_constant_bytes is 132, and the limit is 128",
        "a.comp:1: error: over budget: 3 descriptors (combined_image_sampler), and the limit is 2",
        "a.comp:1: error: over budget: the capability Float64 is forbidden",
    ]
    assert workspace.cli("build").returncode == 1


def test_a_rule_can_raise_one_budget(workspace):
    workspace.write({"a.comp": compute(1, HEAD)})
    settings = "budgets = {{ push_constant_bytes = 16, descriptors = {} }}\n"
    rule = "[[rules]]\nmatch = 'a.comp'\nbudgets = { push_constant_bytes = 132 }"
    assert workspace.configure(settings.format(4) + rule).build().ok
    assert workspace.configure(settings.format(3) + rule).build().failed == ["shaders/budgets"]


def test_variants_over_one_budget_share_an_error(workspace):
    head = "layout(push_constant) uniform Push { vec4 a[BIG * N + 1]; };"
    workspace.write({"a.comp": compute(1, head)})
    workspace.configure("variants = { BIG = [0, 1], N = [1, 2, 3] }\nbudgets.push_constant_bytes = 16")
    assert workspace.errors() == [
        "a.comp:1: error: over budget: push_constant_bytes is 32 to 64, and the limit is 16 [BIG-1]"
    ]
