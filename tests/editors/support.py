import contextlib
import json
import re

from click.testing import CliRunner

from shader_assets.cli.app import cli


def run(folder, *arguments, status=0):
    """Runs the command line in this process, in a folder, and returns click's result."""
    with contextlib.chdir(folder):
        done = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done


_STRING = r'("(?:[^"\\]|\\.)*")'
_STRING_OR_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*.*?\*/)", re.DOTALL)


def comments(text):
    return [comment for _, comment in _STRING_OR_COMMENT.findall(text) if comment]


def loads(text):
    """Reads JSON with comments and trailing commas, by taking those out for Python's own parser."""
    return json.loads(re.sub(rf"{_STRING}|,(?=\s*[\]}}])", r"\1", _STRING_OR_COMMENT.sub(r"\1 ", text)))
