"""tests/quick.txt, the list of the files that `tools/test --quick` runs."""

from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_every_package_has_quick_tests():
    lines = (ROOT / "tests" / "quick.txt").read_text().splitlines()
    folders = {Path(line).parts[1] for line in lines if not line.startswith("#")}
    packages = {file.parent.name for file in ROOT.glob("shader_assets/*/__init__.py")}
    assert packages and packages - folders == set()
