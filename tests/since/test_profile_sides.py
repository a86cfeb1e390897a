"""`diff --since --profile` builds both sides with the profile."""

from tests.support.projects import compute


def test_each_side_has_its_own_settings_for_the_profile_or_none(checkout):
    plain = "defines.BINDING = 0\n"
    shader = compute(head="layout(binding = BINDING) buffer B { int n; };", body="n = 1;")
    checkout.commit({"a.comp": shader, "shaders.toml": plain})
    checkout.configure(plain + "profiles.ship.defines.BINDING = 1\n")
    assert checkout.diff().exit_code == 0
    new = checkout.diff("--profile", "ship")
    assert new.exit_code == 1 and "built with no profile, since it lacks" in new.stdout
    checkout.commit()
    same = checkout.diff("--profile", "ship")
    assert same.exit_code == 0 and "no profile" not in same.stdout
    checkout.configure(plain + "profiles.ship.defines.BINDING = 2\n")
    assert checkout.found("--profile", "ship", status=1)["change"] == "breaking"
