"""What a compiler is asked to do, and what it gives back.

The fields of `CompileOptions`, and of the structs in it, declare settings of shaders.toml. Their docstrings
are the help text that editors show. `project/forms.py` explains how.
"""

from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta, Struct, structs

from shader_assets.errors import Diagnostic
from shader_assets.toolchain.install import Program

if TYPE_CHECKING:
    from shader_assets.layout.facts import SourceFacts

_Shift = Annotated[int, Meta(ge=0, lt=2**31)]
USUAL_SHIFTS = "shifts = { t = 0, s = 128, b = 256, u = 384 }"
"""The line of `[hlsl]` that gives each kind of register its own range of bindings."""


class Shifts(Struct, frozen=True):
    """The `hlsl.shifts` table: what is added to the number of each kind of register."""

    t: _Shift = 0
    """Added to the number of each `t` register: textures and read-only buffers."""
    s: _Shift = 0
    """Added to the number of each `s` register: samplers."""
    b: _Shift = 0
    """Added to the number of each `b` register: constant buffers."""
    u: _Shift = 0
    """Added to the number of each `u` register: writable textures and buffers."""
    spaces: Annotated[int, Meta(ge=1, le=64)] | None = None
    """How many register spaces are shifted, counting from `space0`. By default all are."""
    slang: bool = False
    """Whether the registers of `.slang` files are shifted too."""

    def of(self, letter: str, space: int) -> int:
        """Returns what is added to the number of a register of one kind, such as `t`, in one space."""
        return getattr(self, letter) if self.spaces is None or space < self.spaces else 0

    def arguments(self, *, with_zeros: bool) -> list[str]:
        """Returns the shifts as arguments, which DXC and Slang spell alike.

        To Slang a shift of 0 says that such a register gives a binding at all, so it needs `with_zeros`.
        """
        spaces = ["all"] if self.spaces is None else map(str, range(self.spaces))
        shifts = [(letter, shift) for letter in "tsbu" if (shift := getattr(self, letter)) or with_zeros]
        return [
            word for space in spaces for kind, by in shifts for word in (f"-fvk-{kind}-shift", str(by), space)
        ]


class HlslOptions(Struct, frozen=True):
    """The `[hlsl]` table."""

    compiler: Literal["auto", "dxc", "slang"] = "auto"
    """The compiler for HLSL. `"dxc"` takes the DXC in `[tools]`, or else the built-in one on Windows, or else
    one on `PATH` or in the Vulkan SDK. `"auto"` does the same, but uses Slang on a machine that has no DXC.
    """
    shifts: Shifts = Shifts()
    """Numbers that are added to HLSL's register numbers to give Vulkan bindings. Without them,
    `b0`, `t0`, `s0` and `u0` all become binding 0. Your program must add the same numbers."""
    matrices: Literal["column-major", "row-major"] = "column-major"
    """How a matrix is stored, unless a keyword or a pragma in the shader says otherwise."""
    packing: Literal["vulkan", "dx", "gl", "scalar"] | None = None
    """How the members of buffers are laid out. `"vulkan"` is std140 and std430 with relaxed alignment of
    vectors, `"gl"` is their strict form, `"dx"` is as in Direct3D, and `"scalar"` is as in C. The last two
    need the device feature `scalarBlockLayout`. The default is `"vulkan"`, or `"scalar"` if `scalar_layout`
    is set."""
    shader_model: Literal["6.0", "6.1", "6.2", "6.3", "6.4", "6.5", "6.6", "6.7", "6.8", "6.9"] = "6.6"
    """The shader model to compile for. Ray tracing and libraries need 6.3, and mesh and task shaders need
    6.5. Where Slang compiles HLSL to SPIR-V, it only sets the predefined macros."""
    version: Literal[2016, 2017, 2018, 2021] = 2021
    """The version of the HLSL language, like DXC's `-HV`."""
    types_16bit: bool = False
    """Whether `half` and `min16float` have 16 bits instead of 32. It needs at least shader model 6.2 and
    version 2018."""


class CompilerArguments(Struct, frozen=True):
    """The `compiler_args` table."""

    dxc: tuple[str, ...] = ()
    """Extra arguments for DXC, such as `-WX`. For DXIL, those that only go with SPIR-V are left out, such as
    `-fvk-invert-y`."""
    slang: tuple[str, ...] = ()
    """Extra arguments for Slang, spelled as for `slangc`."""
    glslang: tuple[str, ...] = ()
    """Extra arguments for glslang, such as `--nan-clamp`. If there are any, each compile starts the glslang
    program, which is slower than the built-in library."""
    dxil: tuple[str, ...] = ()
    """Extra arguments for DXC when it writes DXIL, also from Slang. They come after those of `dxc`."""
    spirv: tuple[str, ...] = ()
    """Extra arguments for DXC when it writes SPIR-V, such as `-Vd`. They come after those of `dxc`."""

    @property
    def dxc_for_spirv(self) -> tuple[str, ...]:
        """All the extra arguments that DXC gets when it writes SPIR-V."""
        return self.dxc + self.spirv


class CompileOptions(Struct, frozen=True):
    """The build settings that act on a compile. Each field is a setting."""

    include: Annotated[tuple[str, ...], "build_forms.INCLUDE"] = ()
    """The folders in which `#include` and Slang's `import` look, like a compiler's `-I`. Paths start at the
    project's folder, and may lead outside it. A rule's folders are searched first, then the set's, and then
    those at the top.

        include = ["lib", "../engine/shaders"]
    """
    defines: Annotated[tuple[tuple[str, str], ...], "variant_settings.DEFINES"] = ()
    """Preprocessor macros, like a compiler's `-D`. A value is a number or text, and `true` and `false` become
    1 and 0. The value `{ defined = false }` removes a macro that a set or a rule would inherit.

        defines = { QUALITY = 2, REAL = "float", SHADOWS = true }
    """
    library: bool = False
    """Whether to compile a SPIR-V library, which is not linked and exports every function. It works for GLSL,
    and for HLSL with DXC. For `d3d12` it gives a DXIL library, also from Slang."""
    debug: Annotated[bool | Literal["source"], "build_forms.DEBUG"] = False
    """What each module keeps for a debugger such as RenderDoc or Nsight. `true` keeps the source text and
    line numbers. `"source"` adds the variables, types and scopes, so that you can step through the source.
    `strip` removes all that again, so a rule that turns this on may also need `strip = false`.

        debug = "source"
    """
    scalar_layout: bool = False
    """Whether to accept blocks with scalar layout, which needs the device feature `scalarBlockLayout`. In
    HLSL and Slang it also gives blocks that layout."""
    auto_bind: bool = False
    """Whether to assign the bindings and locations that a GLSL shader leaves out. Each shader is numbered
    separately, so your program must take the numbers from the manifests."""
    entry_name: Literal["source", "main"] | None = None
    """What an entry point of HLSL or Slang is called in its module, which is the `pName` that you give
    Vulkan. `"source"` keeps the function's name, and is the default for HLSL. `"main"` is the default for
    Slang, except with `one_module`."""
    compiler_args: Annotated[CompilerArguments, "build_forms.COMPILER_ARGUMENTS"] = CompilerArguments()
    """Extra command-line arguments for each compiler, with one argument in each string. An argument for which
    there is a setting, such as `-I`, is an error that names the setting.

        compiler_args.dxc = ["-fvk-invert-y"]
    """
    hlsl: HlslOptions = HlslOptions()
    """Options for compiling HLSL sources. Two of them also apply to `.slang` files: `shader_model` for the
    target `d3d12`, and `shifts` for the other targets if `shifts.slang` is set.

        [hlsl]
        compiler = "dxc"
        shifts = { t = 0, s = 128, b = 256, u = 384 }
    """

    @property
    def assigns(self) -> bool:
        """Whether glslang chooses bindings or locations, by `auto_bind` or by its own arguments."""
        flags = ("--amb", "--aml", "--auto-map-bindings", "--auto-map-binding", "--auto-map-locations")
        return not self.library and (
            self.auto_bind or any(flag in self.compiler_args.glslang for flag in flags)
        )

    @property
    def hlsl_packing(self) -> str:
        """The `hlsl.packing` in effect: the setting, or else what `scalar_layout` implies."""
        return self.hlsl.packing or ("scalar" if self.scalar_layout else "vulkan")


class Unit(Struct, frozen=True):
    """One compile: a source file with the entry point, target and options that give one module."""

    path: str
    stage: str | None
    target: str
    options: CompileOptions = CompileOptions()
    entry: str | None = None
    language: str = "glsl"
    program: Program | None = None
    """The DXC to use, or the program that `[tools]` names in place of a built-in library."""
    declared: bool = True
    """Whether a compiler that drops unused declarations is to give `Compiled.declared`."""
    reflection: bool = False
    """Whether Slang is to give `Compiled.reflection`."""
    pdb: bool = False
    """For DXIL: whether its debug information goes to `Compiled.pdb`, and not into the module."""
    dxc: Program | None = None
    """For Slang to DXIL: the DXC that compiles Slang's HLSL. `program` is then the slangc, if any."""
    exports: tuple[str, ...] = ()
    """For a DXIL library with no `entry`: the entry points to keep. Empty means all."""

    def search_and_defines(self) -> list[str]:
        """Returns the `-I` and `-D` arguments for this compile, which all the compilers spell alike."""
        defines = [f"-D{name}={value}" for name, value in self.options.defines]
        return [f"-I{folder}" for folder in self.options.include] + defines

    def with_lines(self) -> "Unit":
        """Returns this unit with `debug = true`, so that its module has the line of each instruction."""
        return structs.replace(self, options=structs.replace(self.options, debug=True))

    def argument(self) -> str:
        """Returns the source's path, spelled so that no program takes it for an option."""
        return f"./{self.path}" if self.path.startswith(("-", "@")) else self.path


class Compiled(Struct, frozen=True):
    """What a compiler gives for one unit: the module, its warnings, and what reflection needs beyond it."""

    spirv: bytes
    """The module. For Direct3D it is a DXIL container."""
    warnings: tuple[Diagnostic, ...] = ()
    declared: bytes | None = None
    """A second module, only for reflection. It keeps the unused declarations, or stripped DXIL's names."""
    reflection: bytes | None = None
    """Slang's own reflection, as JSON."""
    facts: "SourceFacts | None" = None
    """What the source says and SPIR-V does not, such as bit fields and semantics."""
    pdb: bytes | None = None
    """The debug information of DXIL, as the file that PIX reads."""
