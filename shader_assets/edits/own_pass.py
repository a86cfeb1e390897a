"""Runs a team's own pass: a Python function in the project, which an edit names as `module:function`."""

import contextlib
import inspect
import io
import json
import struct
import traceback
from collections.abc import Container

from shader_assets.edits.context import PassContext
from shader_assets.edits.importer import Importer
from shader_assets.edits.spec import Edit
from shader_assets.edits.tracing import tracing
from shader_assets.errors import Outdated, ShaderAssetsError, ShaderError
from shader_assets.source.text import Read
from shader_assets.spirv.module import Module


def run(module: Module, edit: Edit, context: PassContext) -> bytes:
    """Runs the project's Python function that `edit` names on `module`, and returns the result as SPIR-V.

    What the function prints becomes notes. Any exception becomes a ShaderError at the team's own file and
    line.
    """
    printed, paths = io.StringIO(), set[str]()
    try:
        # Standard output carries the command's results, so what a pass prints becomes notes.
        with (
            tracing(context.tools.read, context.tools.root) as tracer,
            contextlib.closing(importer := Importer(tracer.read, tracer.imports)),
            contextlib.redirect_stdout(printed),
        ):
            paths = importer.paths
            edited = _call(module, edit, importer, tracer.read)
    except Outdated:
        raise
    except (Exception, SystemExit) as error:
        raise _at_own_code(error, paths) from None
    for line in printed.getvalue().splitlines():
        context.report("note", line)
    try:
        edited.bound = max(edited.bound, *((i.result_id or 0) + 1 for i in edited.instructions()), 1)
        edited.byte_order = "<"
        return edited.to_bytes()
    except (struct.error, TypeError, AttributeError, IndexError) as error:
        raise ShaderError(
            f"it left something in the module that is not an Instruction of 32-bit words ({error})"
        ) from None


def _call(module: Module, edit: Edit, importer: Importer, read: Read) -> Module:
    """Imports the project's function that `edit` names, and calls it with `module` and the edit's parameters.

    Returns the module that the function returned, or else the one that it was given. Raises ShaderError if
    the function is missing, does not take those parameters, or returns something else.
    """
    name, _, attribute = edit.name.partition(":")
    source = importer.load(name)
    if source is None:
        raise ShaderError(f"the project has no file {name.replace('.', '/')}.py")
    function = getattr(source, attribute, None)
    if not callable(function):
        raise ShaderError(f"there is no function `{attribute}`", source.__file__, 1)
    arguments, signature = json.loads(edit.arguments), inspect.signature(function)
    if "read" in signature.parameters:
        arguments["read"] = read
    code = getattr(function, "__code__", None)
    place = (code.co_filename, code.co_firstlineno) if code else (source.__file__, 1)
    try:
        signature.bind(module, **arguments)
    except TypeError as error:
        raise ShaderError(f"{attribute}{signature} does not fit its parameters: {error}", *place) from None
    result = function(module, **arguments)
    if not isinstance(result, Module | None):
        raise ShaderError(f"a pass returns a Module or None, not {type(result).__name__}", *place)
    return result or module


def _at_own_code(error: BaseException, paths: Container[str]) -> ShaderError:
    """Returns any exception as a ShaderError at its traceback's innermost line in one of `paths`.

    `paths` are the team's own Python files. An error of ours that names a file already keeps that file.
    """
    if isinstance(error, SyntaxError) and error.filename in paths:
        return ShaderError(f"{type(error).__name__}: {error.msg}", error.filename, error.lineno)
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in paths]
    path, line = (frames[-1].filename, frames[-1].lineno) if frames else (None, None)
    if not isinstance(error, ShaderAssetsError):
        return ShaderError(f"{type(error).__name__}: {error}", path, line)
    if any(diagnostic.path for diagnostic in error.diagnostics):
        return ShaderError(error.diagnostics)
    return ShaderError("\n".join(diagnostic.text for diagnostic in error.diagnostics), path, line)
