"""Times the generated C++ reloader, and what it adds to a build, for a small and a large set.

Run it with `python -m benchmarks.hot_reload`. An idle poll's peer is a bare `stat` in the same program.
"""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.scaling import projects
from shader_assets.builder import Builder

_PROGRAM = """
#include <shaders_reload.h>
#include <sys/stat.h>
#include <cstdio>
#include <ctime>
template <class Work> double microseconds(int count, Work work) {
    const std::clock_t start = std::clock();
    for (int n = 0; n < count; ++n) work();
    return 1e6 * double(std::clock() - start) / CLOCKS_PER_SEC / count;
}
int main() {
    shaders::vulkan1_3::Reloader reloader("build");
    struct stat status;
    const double all = microseconds(1, [&] { reloader.poll(); });
    const double one = microseconds(1, [&] { reloader.hold("d0/s0.frag", nullptr, 0), reloader.poll(); });
    const double idle = microseconds(200000, [&] { reloader.poll(); });
    const double bare = microseconds(200000, [&] { stat("build/vulkan1.3/shaders.reload", &status); });
    std::printf("idle poll %.2f us, stat %.2f us, taking one %.2f ms, all %.1f ms", idle, bare, one / 1e3,
                all / 1e3);
}
"""


def _edit_milliseconds(root: Path, emit: list[str]) -> float:
    """Returns the median CPU time of this process for a build that plans again, after an edit to one body."""
    (root / "shaders.toml").write_text(f"emit = {emit}")
    edited, seconds = root / projects.paths(1)[0], []
    with Builder(root, cache=root / ".cache", jobs=1) as builder:
        builder.build()
        text = edited.read_text()
        for number in range(9):
            edited.write_text(f"{text}\n".replace("main() {", f"main() {{ float unused = {number};"))
            start = time.process_time()
            builder.build()
            seconds.append(time.process_time() - start)
    return 1000 * statistics.median(seconds)


def measure(root: Path, count: int) -> str:
    """Returns the figures for a set of `count` shaders with a layout each, which it makes in `root`."""
    for path, text in projects.layouts(count).items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(text.encode() if isinstance(text, str) else text)
    without, with_it = (_edit_milliseconds(root, emit) for emit in (["cpp"], ["cpp", "cpp-reload"]))
    sources = ["-Ibuild/vulkan1.3", "build/vulkan1.3/shaders_reload.cpp", "-xc++", "-"]
    subprocess.run(["c++", "-std=c++17", "-O2", *sources], cwd=root, input=_PROGRAM.encode(), check=True)
    polls = subprocess.check_output([root / "a.out"], cwd=root, text=True)
    return f"{count} shaders: {polls}; a build of one edit {with_it:.1f} ms, and {without:.1f} ms without it"


if __name__ == "__main__":
    for size in (10, 1000):
        with tempfile.TemporaryDirectory() as folder:
            print(measure(Path(folder), size))
