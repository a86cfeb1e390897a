"""Reads the docstrings of a class's attributes, which Python does not keep, from the source file."""

import ast
import inspect
from functools import cache
from itertools import pairwise


@cache
def attribute_docstrings(owner: type) -> dict[str, str]:
    """Returns the string that follows each attribute of a top-level class, by the attribute's name.

    The result is Markdown. Each paragraph is on one line, but for an indented example, which keeps its lines.
    """
    found = {}
    (definition,) = ast.parse(inspect.getsource(owner)).body
    for pair in pairwise(getattr(definition, "body", ())):
        match pair:
            case (
                ast.AnnAssign(target=ast.Name(name)) | ast.Assign(targets=[ast.Name(name)]),
                ast.Expr(ast.Constant(str(text))),
            ):
                found[name] = "\n\n".join(map(_unwrapped, text.replace("\n    ", "\n").strip().split("\n\n")))
    return found


def _unwrapped(paragraph: str) -> str:
    """Returns a paragraph of prose on one line, and an indented one as it is."""
    return paragraph if paragraph.startswith("    ") else " ".join(paragraph.split())
