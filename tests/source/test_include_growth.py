"""The work of following includes grows in step with their number."""

import pytest

from shader_assets.compilers.glslang.includes import Includes
from shader_assets.compilers.identities import Identities
from shader_assets.compilers.unit import Unit
from shader_assets.source.includes import Search, Walker
from shader_assets.source.macros import users_of
from tests.support.lines_run import assert_linear

ONCE = "#pragma once\n#define M{0}\n{1}\n"
GUARD = "#ifndef G{0}\n#define G{0}\n{1}\n#endif\n"
SHAPES = {
    "diamond": lambda n: {f"h{n}.h": '#include "base.h"', "base.h": ""},
    "chains": lambda n: {f"h{n}.h": f'#include "h{n - 1}.h"\n' * 2 if n % 25 else ""},
    "folders": lambda n: {f"d{n}/a.h": f'#include "h{n}.h"', f"h{n}.h": ""},
    "imports": lambda n: {f"h{n}.h": f"import m{n};", f"m{n}.slang": ""},
}


def headers(size, shape, form):
    """Returns headers of this shape, and a file `main` that includes them all, the last first."""
    texts = {path: text for number in range(size) for path, text in SHAPES[shape](number).items()}
    files = {path: form.format(number, text).encode() for number, (path, text) in enumerate(texts.items())}
    return files | {"main": "".join(f'#include "{path}"\n' for path in reversed(texts)).encode()}


@pytest.mark.parametrize("form", [ONCE, GUARD], ids=["once", "guard"])
@pytest.mark.parametrize("shape", SHAPES)
def test_walks(shape, form):
    search = Search(("main",), (".",), outward=True)

    def work(size):
        files = headers(size, shape, form)

        def walk():
            walker = Walker(files.get)
            assert walker.may_include(search, ("include", "import"), {}).sources.keys() == files.keys()
            assert walker.must_include(search).chains.keys() == files.keys()

        return walk

    assert_linear(work)


def test_a_warning_in_each_header():
    def work(size):
        files = headers(size, "diamond", ONCE)
        includes = Includes(Unit("main", "compute", "vulkan1.3"), files["main"], files.get)
        log = "".join(f"WARNING: h{number}.h:1: odd\n" for number in range(size)).encode()
        assert all(includes(path.encode(), b"0", True) for path in files if path != "main")
        assert includes.diagnostics(log)[-1].included_from == (("main", 1),)
        return lambda: includes.diagnostics(log)

    assert_linear(work)


def test_headers_with_equal_text():
    def work(size):
        identities, paths = Identities(lambda _: None), [f"d{number}/all.h" for number in range(size)]
        return lambda: [identities.first_path(path, b"#pragma once") for path in paths]

    assert_linear(work)


def test_a_macro_in_each_header_that_uses_a_common_one():
    def work(size):
        tables = [{f"M{number}": [" JOIN(a, b)"]} for number in range(size)]
        assert len(list(users_of(["JOIN"], tables))) == size + 1
        return lambda: list(users_of(["JOIN"], tables))

    assert_linear(work)
