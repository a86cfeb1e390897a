"""Reads the docstrings of a class's attributes, which Python does not keep, from the source file."""

import ast
import inspect
from functools import cache
from itertools import pairwise


@cache
def attribute_docstrings(owner: type) -> dict[str, str]:
    """Returns the string that follows each attribute of a top-level class, on one line, by attribute name."""
    found = {}
    (definition,) = ast.parse(inspect.getsource(owner)).body
    for pair in pairwise(getattr(definition, "body", ())):
        match pair:
            case (
                ast.AnnAssign(target=ast.Name(name)) | ast.Assign(targets=[ast.Name(name)]),
                ast.Expr(ast.Constant(str(text))),
            ):
                found[name] = " ".join(text.split())
    return found
