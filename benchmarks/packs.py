"""Measures a pack's size and the time to open it and get a module: `python -m benchmarks.packs [FOLDER]`."""

import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path

import click
import zstandard

import shader_assets
from benchmarks import generate
from shader_assets.engine.files import digest
from shader_assets.engine.job import Context, Request
from shader_assets.outputs.host.model import SetName
from shader_assets.outputs.pack import readers, write
from shader_assets.project.module_name import ModuleName

SET = SetName("demo", "vulkan1.3")
LAYOUT_ID = f"shader-assets layout vulkan1.3/demo/{'0' * 32}"


class _InMemory(Context):
    """A job's context that stores its data beside what it was given."""

    def store(self, data: bytes) -> str:
        self._request.blobs[key := digest(data)] = data
        return key


def pack_of(
    modules: Mapping[str, bytes], block_bytes: int = write.BLOCK_BYTES, layout_id: str = LAYOUT_ID
) -> bytes:
    """Returns the pack that a build would write for these modules, made in this process."""
    blobs = {digest(module): module for module in modules.values()}
    named = {name: (digest(module), len(module)) for name, module in modules.items()}
    blocks = [job.run(_InMemory(Request(job, blobs, {}, None))) for job in write.jobs(named, block_bytes)]
    return write.join(layout_id, named, blocks, blobs.__getitem__)


def write_cpp_reader(folder: Path, names: list[str], layout_id: str = LAYOUT_ID) -> None:
    """Writes `demo_pack.h` and `demo_pack.cpp` for a pack from `pack_of`."""
    texts = readers.cpp(SET, [ModuleName(name) for name in names], (), layout_id)
    for suffix, text in zip((".h", ".cpp"), texts, strict=True):
        (folder / f"demo_pack{suffix}").write_bytes(text)


def _generated(scratch: Path, count: int) -> Path:
    """Builds generated shaders, optimised and stripped, and returns the folder of their modules."""
    (project := scratch / "project").mkdir()
    generate.generate(project, count, f"{generate.OPTIMIZE}strip = true\nemit = []\n")
    if not shader_assets.build(project, cache=scratch / "cache").ok:
        raise click.ClickException("the generated shaders did not build")
    return project / "build"


def _microseconds(work: Callable[[str], object], names: list[str]) -> float:
    """Returns the median time that `work` takes for one name."""
    times = []
    for name in names:
        start = time.perf_counter()
        work(name)
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6


def _in_python(pack: Path, folder: Path, names: list[str]) -> list[float]:
    """Returns the times that data/packs.cpp prints, for the Python reader."""
    opened = [shader_assets.read_pack(pack) for _ in names[:100]]
    first = _microseconds(lambda name: opened.pop()[name], names[:: -(-len(names) // 100)])
    return [
        _microseconds(lambda name: (folder / f"{name}.spv").read_bytes(), names),
        _microseconds(lambda _: shader_assets.read_pack(pack), names[:100]),
        first,
        _microseconds(shader_assets.read_pack(pack).__getitem__, names),
    ]


@click.command()
@click.argument("folder", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--count", default=350, help="How many shaders to generate, without FOLDER.")
@click.option(
    "--block", "blocks", multiple=True, default=[write.BLOCK_BYTES >> 10], help="In KiB. Repeatable."
)
def main(folder: Path | None, count: int, blocks: list[int]) -> None:
    """Packs the `.spv` files under FOLDER, and prints the size and the median times for each block size."""
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        folder = folder or _generated(scratch, count)
        modules = {p.relative_to(folder).as_posix()[:-4]: p.read_bytes() for p in folder.rglob("*.spv")}
        if not (names := sorted(modules)):
            raise click.ClickException(f"{folder} has no .spv file")
        distinct = set(modules.values())
        total = sum(map(len, distinct))
        alone = sum(len(zstandard.compress(module, 19)) for module in distinct)
        click.echo(f"{len(names)} modules. The {len(distinct)} distinct ones take {total:,} bytes,")
        click.echo(f"or {alone / total:.1%} of that with zstd on each alone.\n")
        write_cpp_reader(scratch, names)
        sources = Path(__file__).parent / "data" / "packs.cpp", scratch / "demo_pack.cpp"
        program, pack = scratch / "timer", scratch / "demo.pack"
        subprocess.run(
            ["c++", "-std=c++17", "-O2", f"-I{scratch}", *sources, "-lzstd", "-o", program], check=True
        )
        click.echo(
            "| Block | Size | CPU to pack | Reader | Read one file | Open | First module | Next module |"
        )
        click.echo("|---" * 8 + "|")
        for block in blocks:
            start = time.process_time()
            size = pack.write_bytes(pack_of(modules, block << 10))
            row = f"| {block} KiB | {size / total:.1%} | {time.process_time() - start:.2f} s"
            in_cpp = map(float, subprocess.check_output([program, pack, folder]).split())
            for reader, times in (("C++", in_cpp), ("Python", _in_python(pack, folder, names))):
                click.echo(f"{row} | {reader} | {' | '.join(f'{micro:.0f} µs' for micro in times)} |")


if __name__ == "__main__":
    main()
