"""Finds entry points in the code that a file's own compiler has preprocessed, once for each variant."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice

from msgspec import structs

from shader_assets.compilers.causes.run import with_causes
from shader_assets.compilers.languages import LANGUAGES, Compiler, programs_for
from shader_assets.compilers.unit import Unit
from shader_assets.engine.job import Context, Job
from shader_assets.engine.step import FinishedJob, Work
from shader_assets.errors import Diagnostic
from shader_assets.project.entry_points import Answer, Question, has_known_stage
from shader_assets.project.model import Settings
from shader_assets.project.variants import effective_defines
from shader_assets.source.attributes import declares
from shader_assets.source.directives import Source
from shader_assets.spirv.target import TARGETS
from shader_assets.toolchain.install import Program


class FindEntryPoints(Job[Answer], frozen=True):
    """A job that preprocesses one variant of a file, to find its entry points and any of `functions`."""

    returns = Answer
    unit: Unit
    compiler: Compiler
    functions: tuple[str, ...]

    def files(self) -> Iterable[str]:
        """Returns the file that the job is sure to read."""
        return [self.unit.path]

    def run(self, context: Context) -> Answer:
        """Preprocesses the unit with its own compiler, and returns the entry points in the result."""
        whole_code = self.compiler.load().whole_code
        code, _ = with_causes(lambda unit, read: (whole_code(unit, read), ()), self.unit, context.read)
        source = Source(code.decode(errors="replace"))
        return Answer(
            tuple(found for found in source.entry_attributes if found.function and has_known_stage(found)),
            tuple(name for name in self.functions if declares(source.body, name)),
        )


def _jobs(question: Question, found: Mapping[str, Program]) -> Iterator[FindEntryPoints]:
    """Yields the jobs that answer a question about a file: one for each of its variants and targets."""
    settings = question.settings
    language = LANGUAGES[question.language]
    # The stage decides macros such as `__SHADER_TARGET_STAGE`. `entries` may give one if the file has none.
    listed = {stage for _, stage in settings.entries}
    stage = question.stage or (listed.pop() if len(listed) == 1 else None)
    for variants, target in ((v, t) for v in settings.all_variants for t in v.targets(settings.targets)):
        programs = programs_for(target, found)
        compiler, options = language.compiler(settings.compile, programs), settings.compile
        if not TARGETS[target].is_dxil:
            compiled_for = TARGETS[target].source_env
        elif language.to_dxil and "dxc" in programs:
            compiler, options, compiled_for = language.to_dxil, settings.for_dxil, target
        else:  # The compile step will say what is missing.
            compiled_for = Settings().targets[0]
        for variant in variants.to_preprocess(target, settings.targets):
            defines = effective_defines(options.defines + variant.defines)
            unit = Unit(
                question.path,
                stage,
                compiled_for,
                structs.replace(options, defines=defines),
                entry="main" if stage else None,
                language=question.language,
                program=programs.get(compiler.tool or ""),
            )
            yield FindEntryPoints(unit, compiler, question.functions)


def _answer(question: Question, done: Sequence[FinishedJob[Answer]]) -> list[Answer] | Diagnostic:
    """Returns the answers of a question's finished jobs, one for each variant, or their first error."""
    for variant in done:
        if variant.value is None:
            error = next(found for found in variant.diagnostics if found.level == "error")
            return error if error.path else structs.replace(error, path=question.path, line=1)
    return [variant.value for variant in done if variant.value]


async def ask(
    work: Work, questions: Sequence[Question], programs: Mapping[str, Program]
) -> list[list[Answer] | Diagnostic]:
    """Runs the compilers' preprocessors, and returns each question's answers by variant, or the first error.

    `programs` has the compilers' programs, by their keys in `[tools]`.
    """
    groups = [list(_jobs(question, programs)) for question in questions]
    done = iter(await work.attempt([job for group in groups for job in group]))
    return [
        _answer(question, list(islice(done, len(jobs))))
        for question, jobs in zip(questions, groups, strict=True)
    ]
