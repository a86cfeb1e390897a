"""Makes the repairs that must come before Slang's optimiser, by compiling a shader again without it.

That is done only where the source has a word that calls for one, such as `precise`, or where the optimiser
may have met one of its own faults. If a repair changes the module, it is optimised with the passes that Slang
would have run. Otherwise the first module stands.
"""

import dataclasses

from shader_assets.compilers.slang import coherence, derivatives, precise, repairs
from shader_assets.compilers.slang.attempt import Attempt
from shader_assets.compilers.slang.source_names import DEBUG_COPY
from shader_assets.errors import ShaderError
from shader_assets.spirv.editor import Editor
from shader_assets.spirv.enums import Op
from shader_assets.spirv.index import ACCESS_CHAINS
from shader_assets.spirv.module import Module, capabilities_and_extensions
from shader_assets.spirv.target import TARGETS
from shader_assets.toolchain import spirv_tools
from shader_assets.toolchain.opt_faults import half_constants, stages, volatile_reads

_REMOVE_DEAD = "--eliminate-dead-code-aggressive"
_SLANGS_PASSES = (
    *("--wrap-opkill", "--eliminate-dead-branches", "--merge-return", "--inline-entry-points-exhaustive"),
    *("--eliminate-dead-functions", _REMOVE_DEAD, "--private-to-local", "--scalar-replacement=100", "--ccp"),
    *("--simplify-instructions", "--convert-local-access-chains", "--eliminate-local-single-block"),
    *(_REMOVE_DEAD, "--vector-dce"),
)
"""What Slang's own optimiser runs by default."""
HIDE_NAMES = ("-obfuscate", "-emit-spirv-via-glsl")
"""The arguments with which a module lacks the source's names, by which the repairs find their places."""
_DEBUG_INFO = b"NonSemantic.Shader.DebugInfo"
_FOR_DEBUG_INFO = ("SPV_KHR_non_semantic_info", "SPV_KHR_relaxed_extended_instruction")


def mended(attempt: Attempt, spirv: bytes) -> bytes:
    """Repairs Slang's module `spirv`, by compiling its shader again if that is needed.

    Returns the repaired module, or `spirv` if nothing was wrong. Raises ShaderError if it cannot be repaired.
    """
    hiding = [word for word in attempt.words if word in HIDE_NAMES]
    words = (*coherence.KEYWORDS, *derivatives.KEYWORDS)
    if hiding and (attempt.mentions(*words) or attempt.log or repairs.may_leave_bits_unset(attempt)):
        named = dataclasses.replace(attempt, words=[word for word in attempt.words if word not in hiding])
        if (first := named.compile()) and _mended(named, first, False, False) != first:
            raise ShaderError(
                f"Slang compiles this shader wrongly, and with {hiding[0]} it cannot be repaired"
            )
    return _mended(attempt, spirv, precise.is_declared(attempt), precise.is_everywhere(attempt))


def _mended(attempt: Attempt, spirv: bytes, is_precise: bool, is_all_precise: bool) -> bytes:
    """Returns the module `spirv` with all repairs. The flags say that some or all arithmetic is precise."""
    is_coherent = attempt.mentions(*coherence.KEYWORDS) and any(
        w in attempt.tokens for w in coherence.KEYWORDS
    )
    # Without debug information Slang drops some reads of volatile memory. DXC ignores the word.
    is_volatile = is_coherent and "volatile" in attempt.tokens and attempt.unit.language == "slang"
    has_derivatives = attempt.mentions(*derivatives.KEYWORDS)
    has_unset_bits = repairs.may_leave_bits_unset(attempt)
    first = spirv
    if is_precise or is_all_precise or is_volatile or has_derivatives or has_unset_bits:
        editor, has_names = _unoptimised(attempt, spirv, is_precise or is_volatile)
        changed = has_unset_bits and repairs.clear_bit_fields(editor)
        if has_derivatives:
            derivatives.refuse_wrong_ones(editor, attempt)
            changed |= derivatives.mend_checkpoints(editor)
        if is_precise or is_all_precise:
            changed |= precise.mark(editor, attempt.tokens if has_names and not is_all_precise else None)
        if is_volatile:
            coherence.mend(editor, attempt.tokens)  # These marks keep the optimiser from the reads.
            changed |= bool(volatile_reads.found_in(editor))
        if changed:
            if _DEBUG_INFO not in spirv:
                _strip_debug_info(editor)
            passes = [_REMOVE_DEAD] if "-O0" in attempt.words else _SLANGS_PASSES
            spirv = spirv_tools.optimize(editor.finish(), passes, TARGETS[attempt.unit.target].source_env)[0]
    if spirv is first:
        spirv = _without_optimiser_faults(attempt, half_constants.repaired(spirv))
    if is_coherent:
        coherence.mend(editor := Editor(Module.parse(spirv)), attempt.tokens)
        spirv = editor.finish()
    return spirv


def _without_optimiser_faults(attempt: Attempt, spirv: bytes) -> bytes:
    """Returns the module `spirv`, or another if Slang's copy of spirv-opt may have made it wrong."""
    # The faults in loops leave no sign, but only these levels run the passes that have them.
    is_thorough = "-O2" in attempt.words or "-O3" in attempt.words
    if "-O0" in attempt.words or not (is_thorough or stages.may_have_gone_wrong(spirv)):
        return spirv
    plain = _unoptimised(attempt, spirv, False)[0].module.to_bytes()
    passes, env = ["-O"] if is_thorough else _SLANGS_PASSES, TARGETS[attempt.unit.target].source_env
    return spirv_tools.optimize_if_at_risk(plain, passes, env) or spirv


def _unoptimised(attempt: Attempt, spirv: bytes, wants_names: bool) -> tuple[Editor, bool]:
    """Returns the module that Slang gives without its optimiser, and whether it has debug information.

    `wants_names` asks for that. `spirv` is the first module. Raises ShaderError.
    """
    if wants_names and {"-g1", *HIDE_NAMES}.isdisjoint(attempt.words):
        named = attempt.compile("-O0") if _DEBUG_INFO in spirv else attempt.compile("-O0", "-g2")
        # A variable that only a debugger reads must not make the module need more of a device.
        if named and capabilities_and_extensions(named)[0] == capabilities_and_extensions(spirv)[0]:
            return Editor(Module.parse(named)), True
    if (plain := attempt.compile("-O0")) is None:
        raise ShaderError(
            "Slang fails to compile this shader with `-O0`, which the repair of its faults needs"
        )
    return Editor(Module.parse(plain)), False


def _strip_debug_info(editor: Editor) -> None:
    """Takes out what `-g2` has added to a module. The names stay, and so do the strings of `printf`."""
    module = editor.module
    copies = {target for target, name in editor.names.items() if name.startswith(DEBUG_COPY)}
    for i in module.instructions():
        if i.op in ACCESS_CHAINS and i.words[2] in copies:
            copies.add(i.words[1])
    removed = {
        i
        for i in module.instructions()
        if editor.is_debug_info(i) or i.result_id in copies or (i.op == Op.Store and i.words[0] in copies)
    }
    removed |= {i for i in module.imports if i.string(1).encode().startswith(_DEBUG_INFO)}
    if removed.issuperset(i for i in module.imports if i.string(1).startswith("NonSemantic.")):
        removed |= {i for i in module.extensions if i.string(0) in _FOR_DEBUG_INFO}
    strings = (i for i in module.debug_sources if i.op == Op.String)
    removed |= {i for i in strings if removed.issuperset(editor.users(i.words[0]))}
    gone = {i.result_id for i in removed}
    removed |= {i for i in (*module.names, *module.annotations) if i.words[0] in gone}
    for section in module.sections():
        section[:] = [i for i in section if i not in removed]
