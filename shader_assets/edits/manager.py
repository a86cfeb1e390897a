"""Runs a list of passes on a module in order, and validates the module after each."""

from collections import Counter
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
    uses = Counter(edit.name for edit in edits)
    module: Module | None = None
    for position, edit in enumerate(edits):
        label = f"{edit.name} (edit {position + 1})" if uses[edit.name] > 1 else edit.name
        context = PassContext(label, tools, absent_ok, messages)
        try:
            if edit.built_in:
                module = _run_built_in(module or _without_groups(spirv), edit, context)
                # Swapping two locations or offsets takes two edits, with a clash between them.
                if [other.name for other in edits[position : position + 2]] == ["decorate"] * 2:
                    continue
                spirv, module = module.to_bytes(), None
            else:
                from shader_assets.edits import own_pass

                spirv = own_pass.run(Module.parse(spirv), edit, context)
        except ShaderError as error:
            raise _prefixed(error, label) from None
        except (LookupError, StopIteration):
            raise inherited or ShaderError(
                f"{label}: the module is malformed; validate it to see how"
            ) from None
        if not inherited and (fault := _validation_error(spirv, tools, f"the pass {label} broke the module")):
            raise fault
        inherited = inherited and _validation_error(spirv, tools, _INHERITED)
    if inherited:
        raise inherited
    return spirv, messages


def _without_groups(spirv: bytes) -> Module:
    """Returns a module parsed, and with plain decorations in place of any groups."""
    groups.flatten(module := Module.parse(spirv))
    return module


def _run_built_in(module: Module, edit: Edit, context: PassContext) -> Module:
    """Runs one built-in pass, which may change `module` in place. Returns the result, not yet validated."""
    parameters = edit.parameters()
    if parameters.optional:
        context = structs.replace(context, absent_ok=True)
    run = import_module(f"{__package__}.passes.{edit.name.replace('-', '_')}").run
    return run(module, parameters, context) or module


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
