"""The headers of `header_to`: each module's bytes as a C array, in the form that DXC or slangc writes."""

from array import array
from collections.abc import Callable
from functools import partial

from shader_assets.engine.files import Digest
from shader_assets.engine.step import Output, Recipe, RecipeResult, Refuse, Work
from shader_assets.errors import Diagnostic
from shader_assets.kinds import BANNER, HEADER
from shader_assets.outputs.cpp.syntax import reserved
from shader_assets.outputs.host.names import identifier, with_code_points
from shader_assets.project import copies
from shader_assets.project.model import Project, Shader
from shader_assets.steps.copy import Places, add_placed
from shader_assets.steps.set_plan import SetPlan
from shader_assets.steps.values import EditedModule, modules_of
from shader_assets.tracking.recorder import Recorder

_IN_A_ROW = 12
_INCLUDES = "#include <stddef.h>\n#include <stdint.h>\n\n"
_ALIGNED = "#ifdef _MSC_VER\n__declspec(align(4))\n#else\n__attribute__((aligned(4)))\n#endif\n"
"""Goes before an array of SPIR-V, which Vulkan reads as words. Unlike `alignas`, any C or C++ takes it."""


def add_steps(plan: SetPlan, project: Project, recorder: Recorder, prebuilt: Callable[[], set[str]]) -> None:
    """Adds a header step for each shader that has `header_to`. The arguments are those of `add_placed`."""
    add_placed(plan, project, recorder, prebuilt, HEADER, partial(_recipe, plan))


def _recipe(plan: SetPlan, shader: Shader, places: Places) -> Recipe:
    """Returns the recipe for a shader's headers, or one that fails if an array's name is not valid."""
    variables, pattern = {}, shader.settings.header_variable
    for module in shader.modules(plan.target):
        fields = copies.fields(module, dict(shader.entries)[module.entry], plan.set.name, plan.target)
        if fields["dir"] == ".":
            fields["dir"] = ""
        text = copies.filled(pattern, fields) if pattern else f"g_{module.entry or 'main'}"
        name = variables[module.path] = identifier(text := with_code_points(text))
        if not text or text[0].isdigit() or name in reserved():
            problem = f"`header_variable` gives {text!r}, which cannot name an array in C++"
            return Refuse(Diagnostic(f"{problem}; start it with a prefix such as g_"))
    return WriteHeaders(places, tuple(variables.items()), shader.settings.header_style)


class WriteHeaders(Recipe, frozen=True):
    """The recipe that publishes a header for each of a shader's edited modules."""

    header_to: Places
    header_variable: tuple[tuple[str, str], ...]
    """Each module's path, and the name of its array."""
    header_style: str

    async def make(self, work: Work) -> RecipeResult:
        """Returns an output for each edited module, at the path of its header."""
        places, variables, outputs = dict(self.header_to), dict(self.header_variable), []
        for module in modules_of(work.inputs, EditedModule):
            parts = self.header_style, variables[module.name.path], module.binary.spirv
            outputs.append(Output(places[module.name.path], work.key(parts), partial(_render, work, *parts)))
        return RecipeResult(outputs=outputs)


def _render(work: Work, style: str, variable: str, module: Digest) -> bytes:
    """Returns the header that defines the array `variable` with a stored module, in a `header_style`."""
    code = work.load(module)
    is_spirv, before, after = not code.startswith(b"DXBC"), "", ""
    if style == "slangc":
        before, after = _INCLUDES, f"const size_t {variable}_sizeInBytes = {len(code)};\n"
    elif is_spirv:
        before = _ALIGNED
    kind, size = ("uint32_t", 4) if style == "slangc" and is_spirv else ("unsigned char", 1)
    (elements := array("I" if size == 4 else "B", code)).byteswap()  # A number's highest digit comes first.
    items, row = " 0x" + elements.tobytes().hex(",", size).replace(",", ", 0x"), _IN_A_ROW * (4 + 2 * size)
    rows = "".join(f" {items[start : start + row]}\n" for start in range(0, len(items), row))
    return f"{BANNER}\n{before}const {kind} {variable}[] = {{\n{rows}}};\n{after}".encode()
