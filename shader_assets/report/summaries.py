"""What people ask of the table. Each function takes its frame."""

import pandas as pd
from msgspec import Struct

from shader_assets.report.table import LANGUAGES

TOP = 12
_SHADER = ["set", "shader"]
_MODULE = [*_SHADER, "entry", "variant", "target"]


class Totals(Struct, frozen=True):
    shaders: int
    failed_shaders: int
    modules: int
    size: int
    bytes_saved: int


def totals(modules: pd.DataFrame) -> Totals:
    failed = modules.groupby(_SHADER)["failed"].any()
    saved = duplicates(modules)["bytes_saved"].sum()
    return Totals(len(failed), int(failed.sum()), len(modules), int(modules["size"].sum()), int(saved))


def _built(modules: pd.DataFrame) -> pd.DataFrame:
    return modules[modules["size"].notna()]


def _worst_of_each(modules: pd.DataFrame, column: str, count: int) -> pd.DataFrame:
    """One row for a shader, so that its variants cannot crowd out all the others."""
    return modules.sort_values(column, ascending=False, kind="stable").drop_duplicates(_SHADER).head(count)


def largest(modules: pd.DataFrame, count: int = TOP) -> pd.DataFrame:
    return _worst_of_each(_built(modules), "size", count)[[*_MODULE, "size", "instructions"]]


def slowest(modules: pd.DataFrame, count: int = TOP) -> pd.DataFrame:
    timed = _built(modules)[[*_MODULE, "compile_ms", "edit_ms"]]
    total = (timed["compile_ms"] + timed["edit_ms"]).round(2)
    return _worst_of_each(timed.assign(total_ms=total), "total_ms", count)


def by_set(modules: pd.DataFrame) -> pd.DataFrame:
    groups = modules.groupby(["set", "target"], sort=False, as_index=False)
    return groups.agg(
        shaders=("shader", "nunique"),
        modules=("shader", "size"),
        failed=("failed", "sum"),
        size=("size", "sum"),
    )


def variants(modules: pd.DataFrame) -> pd.DataFrame:
    """How far the variants of each shader differ."""
    built = _built(modules[modules["variant"] != ""])
    return built.groupby([*_SHADER, "entry", "target"], sort=False, as_index=False).agg(
        variants=("variant", "size"),
        distinct=("sha256", "nunique"),
        smallest=("size", "min"),
        largest=("size", "max"),
    )


def duplicates(modules: pd.DataFrame) -> pd.DataFrame:
    """Equal modules of one set and target, which host code embeds once. The greatest saving comes first."""
    built, same = _built(modules), ["set", "target", "sha256"]
    twins = built[built.duplicated(same, keep=False)]
    parts = zip(twins["shader"], twins["entry"], twins["variant"], strict=True)
    named = twins.assign(name=[".".join(filter(None, each)) for each in parts])
    groups = named.groupby(same, sort=False, as_index=False).agg(
        modules=("name", tuple), copies=("name", "size"), size=("size", "first")
    )
    saved = groups.drop(columns="sha256").assign(bytes_saved=(groups["copies"] - 1) * groups["size"])
    return saved.sort_values("bytes_saved", ascending=False, kind="stable")


def capabilities(modules: pd.DataFrame) -> pd.DataFrame:
    """What each set asks of a device, and which of its shaders do."""
    needs = modules.explode("capabilities").rename(columns={"capabilities": "capability"})
    needs = needs.dropna(subset="capability").drop_duplicates([*_SHADER, "capability"])
    return needs.groupby(["set", "capability"], as_index=False).agg(shaders=("shader", tuple))


def reach(modules: pd.DataFrame) -> pd.DataFrame:
    """Shaders against targets and languages: yes, partly, no, or empty where nobody asked."""
    tries: dict[tuple[str, str], dict[str, set[bool]]] = {}
    for row in modules[[*_SHADER, "target", "sha256", "reached", "not_reached"]].itertuples(index=False):
        set_name, shader, target, sha256, reached, not_reached = row
        # WebGPU takes no SPIR-V, so there a module alone reaches nothing.
        usable = bool(sha256) and not (target == "webgpu" and "wgsl" in not_reached)
        results = {target: usable} | dict.fromkeys(reached, True) | dict.fromkeys(not_reached, False)
        for api, result in results.items():
            tries.setdefault((set_name, shader), {}).setdefault(api, set()).add(result)
    asked = {api for each in tries.values() for api in each}
    apis = [*sorted(asked - set(LANGUAGES)), *(name for name in LANGUAGES if name in asked)]
    rows = [[*shader, *(_verdict(each.get(api, set())) for api in apis)] for shader, each in tries.items()]
    return pd.DataFrame(rows, columns=[*_SHADER, *apis])


def _verdict(results: set[bool]) -> str:
    return "" if not results else "yes" if all(results) else "partly" if any(results) else "no"


def reach_totals(modules: pd.DataFrame) -> pd.DataFrame:
    """For each target and language, how many shaders were meant for it, and how many got there whole."""
    cells = reach(modules).drop(columns=_SHADER)
    counts = {"reached": (cells == "yes").sum(), "asked": (cells != "").sum()}
    return pd.DataFrame(counts).rename_axis("api").reset_index()


def failures(modules: pd.DataFrame) -> pd.DataFrame:
    failed = modules[modules["failed"]].drop_duplicates([*_SHADER, "target"])
    return failed.groupby([*_SHADER, "error"], sort=False, as_index=False).agg(targets=("target", tuple))
