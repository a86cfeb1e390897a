"""Runs a list of passes on a module in order, and validates the module after each."""

from collections.abc import Sequence
from importlib import import_module

from msgspec import structs

from shader_assets.edits import groups
from shader_assets.edits.context import PassContext, Tools
from shader_assets.edits.spec import Edit
from shader_assets.errors import Diagnostic, ShaderError
from shader_assets.spirv.module import Module, little_endian

_INHERITED = "the module was invalid before its edits, and still is"


def apply(
    spirv: bytes, edits: Sequence[Edit], tools: Tools, *, absent_ok: bool = False
) -> tuple[bytes, list[Diagnostic]]:
    """Runs `edits` on a module. Returns the edited module, little-endian, and the passes' messages.

    Without edits, the module is `spirv` itself. Raises ShaderError, naming the pass that refused or that
    broke the module. With `absent_ok`, whatever a pass names and the module lacks is skipped.
    """
    if not edits:
        return spirv, []
    spirv, messages = little_endian(spirv), list[Diagnostic]()
    # An invalid input is not refused yet, since an edit may be there to repair it.
    inherited = _validation_error(spirv, tools, _INHERITED)
    for position, edit in enumerate(edits):
        repeated = sum(other.name == edit.name for other in edits) > 1
        label = f"{edit.name} (edit {position + 1})" if repeated else edit.name
        try:
            spirv = _run(spirv, edit, PassContext(label, tools, absent_ok, messages))
        except ShaderError as error:
            raise _prefixed(error, label) from None
        except (LookupError, StopIteration):
            raise inherited or ShaderError(
                f"{label}: the module is malformed; validate it to see how"
            ) from None
        # Swapping two locations or offsets takes two edits, with a clash between them.
        if [other.name for other in edits[position : position + 2]] == ["decorate"] * 2:
            continue
        if not inherited and (fault := _validation_error(spirv, tools, f"the pass {label} broke the module")):
            raise fault
        inherited = inherited and _validation_error(spirv, tools, _INHERITED)
    if inherited:
        raise inherited
    return spirv, messages


def _run(spirv: bytes, edit: Edit, context: PassContext) -> bytes:
    """Runs one pass, built in or a team's own, and returns the new module without validating it."""
    module = Module.parse(spirv)
    if not edit.built_in:
        from shader_assets.edits import own_pass

        return own_pass.run(module, edit, context)
    parameters = edit.parameters()
    if parameters.optional:
        context = structs.replace(context, absent_ok=True)
    groups.flatten(module)
    run = import_module(f"{__package__}.passes.{edit.name.replace('-', '_')}").run
    edited: Module = run(module, parameters, context) or module
    return edited.to_bytes()


def _validation_error(spirv: bytes, tools: Tools, prefix: str) -> ShaderError | None:
    """Returns the validator's error for a module, with `prefix` before each message, or None if valid."""
    try:
        tools.validate(spirv)
    except ShaderError as error:
        return _prefixed(error, prefix)
    return None


def _prefixed(error: ShaderError, prefix: str) -> ShaderError:
    """Returns a copy of `error` with `prefix` and a colon before each of its messages."""
    return ShaderError(structs.replace(d, text=f"{prefix}: {d.text}") for d in error.diagnostics)
