"""Refuses DXIL that DXC writes without an error, but that Direct3D would reject or run with wrong values."""

import re
from collections.abc import Callable, Mapping

from shader_assets.compilers.unit import Unit
from shader_assets.dxil.container import is_signed
from shader_assets.errors import Diagnostic, ShaderError
from shader_assets.layout.model import NO_REGISTER, Layout
from shader_assets.source.directives import Source

_SKIP_VALIDATION = ("Vd", "fcgl", "validator-version")
_SPECIALIZED = re.compile(r"\bvk\s*::\s*constant_id\b[^;=]*\]\s*\][^;=]*\b(\w+)\s*=")


def require_signature(container: bytes, unit: Unit) -> None:
    """Raises ShaderError, with the cause, if DXC has not signed a unit's container."""
    if not is_signed(container):
        raise ShaderError(f"Direct3D refuses DXIL that is not signed, and {_why_unsigned(unit)}")


def refuse_specialization(layout: Layout, code: Callable[[], str], sources: Mapping[str, Source]) -> None:
    """Raises ShaderError for each specialization constant that a module reads.

    DXC makes it a uniform in `$Globals`, and drops its value. `code` returns the preprocessed source.
    """
    blocks = (found for found in layout.descriptors if found.name == "$Globals")
    read = {m.name for found in blocks for m in found.members or () if m.name not in found.unused_members}
    errors = [
        Diagnostic(
            f"`{name}` is a specialization constant, which Direct3D lacks, so it would lose its value; "
            "declare it `static const` unless `__spirv__` is defined, or use a variant",
            *_declaration(name, sources),
        )
        for name in (_SPECIALIZED.findall(code()) if read else ())
        if name in read
    ]
    if errors:
        raise ShaderError(errors)


def require_registers(layout: Layout, sources: Mapping[str, Source]) -> None:
    """Raises ShaderError for each resource that DXC has left without a register, as it does in a library.

    No root signature can bind one, so Direct3D would refuse the state object.
    """
    errors = []
    for found in (found for found in layout.descriptors if found.used and found.binding == NO_REGISTER):
        fix = "put its variables in a `cbuffer`" if found.name == "$Globals" else "declare it"
        text = (
            f"`{found.name}` has no register, and DXC chooses none in a ray tracing library; {fix} with one"
        )
        place = _declaration(found.name, sources)
        errors.append(Diagnostic(f"{text}, such as `: register({found.register}0)`", *place))
    if errors:
        raise ShaderError(errors)


def _declaration(name: str, sources: Mapping[str, Source]) -> tuple[str | None, int | None]:
    """Returns the file and the line that seem to declare a variable, or twice None."""
    for path, source in sources.items():
        if found := re.search(rf"[\w>,]\s*\b({re.escape(name)})\s*(?:\[[^\]]*\]\s*)*[;:,={{]", source.body):
            return path, source.body.count("\n", 0, found.start(1)) + 1
    return None, None


def _why_unsigned(unit: Unit) -> str:
    """Returns the end of the error for an unsigned container: its cause, and what to do."""
    given = unit.options.compiler_args
    for name, words in (("dxc", given.dxc), ("dxil", given.dxil)):
        for word in (word for word in words if word[1:] in _SKIP_VALIDATION):
            return (
                f"{word} in `compiler_args.{name}` keeps DXC from signing it; "
                "remove it, or move it to `compiler_args.spirv`"
            )
    return (
        f"this DXC does not sign it for shader model {unit.options.hlsl.shader_model}; use a DXC of 2025 or "
        "later in which that model is no preview, or put an older one's dxil.dll or libdxil.so beside it"
    )
