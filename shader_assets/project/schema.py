"""The JSON Schema of shaders.toml. It follows the settings' types, and spells out the other forms."""

from collections.abc import Iterable, Mapping
from typing import Any, get_args, get_origin

import msgspec

from shader_assets import kinds
from shader_assets.base import documents
from shader_assets.compilers.languages import LANGUAGES
from shader_assets.layout import figures
from shader_assets.project import copies, load, settings
from shader_assets.project.node import literal_values
from shader_assets.spirv.target import STAGES, TARGETS
from shader_assets.toolchain import opt_flags

Schema = dict[str, Any]

_TEXT: Schema = {"type": "string"}
_COUNT: Schema = {"type": "integer", "minimum": 0}
_SIZE: Schema = {"type": ["integer", "string"], "examples": ["64 KB"]}


def _either(*forms: Schema) -> Schema:
    return {"anyOf": list(forms)}


def _choice(values: Iterable[object]) -> Schema:
    return {"enum": list(values)}


def _list(item: Schema) -> Schema:
    """One item may stand without its brackets."""
    return _either(item, {"type": "array", "items": item})


def _table(fields: Mapping[str, Schema], required: Iterable[str] = ()) -> Schema:
    needed = {"required": list(required)} if required else {}
    return {"type": "object", "properties": dict(fields), "additionalProperties": False, **needed}


def _by_name(value: Schema) -> Schema:
    return {"type": "object", "additionalProperties": value}


def _of_type(kind: Any) -> Schema:
    """What `Node.of_type` reads."""
    if hasattr(kind, "__struct_fields__"):
        return _table({field.name: _of_type(field.type) for field in msgspec.structs.fields(kind)})
    if get_origin(kind) is tuple:
        return _list(_of_type(get_args(kind)[0]))
    if values := literal_values(kind):
        spellings = [
            *values,
            *map(str, values),
            *(float(v) for v in values if "." in str(v) and _is_number(v)),
        ]
        return _choice(dict.fromkeys(spellings))
    found = msgspec.json.schema(kind)
    forms = [form for form in found.get("anyOf", ()) if form != {"type": "null"}]
    return _either(*forms) if forms else found


def _is_number(value: object) -> bool:
    return str(value).replace(".", "", 1).isdigit()


def _own_forms() -> dict[str, Schema]:
    value = _either(
        {"type": ["string", "number", "boolean"]}, _table({"defined": {"const": False}}, ["defined"])
    )
    stage = _choice(dict.fromkeys([*STAGES, *(each.extension for each in STAGES.values())]))
    targets, defines, axes = _list(_choice(TARGETS)), _by_name(value), _by_name(_list(value))
    optimize = _either(_choice(opt_flags.PRESETS), {"type": "array", "items": _TEXT})
    named = {"name": _TEXT, "defines": defines, "target": targets, "targets": targets, "optimize": optimize}
    variants = _either(axes, {"type": "array", "items": _table(named, ["name"])}, _TEXT)
    budgets = {name: _SIZE if figure.in_bytes else _COUNT for name, figure in figures.BUDGETS.items()}
    budgets |= dict.fromkeys(figures.GPU_BUDGETS, _COUNT)
    budgets["descriptors"] = _either(_COUNT, _table(dict.fromkeys(settings.DESCRIPTOR_LIMITS, _COUNT)))
    fields = ", ".join(f"{{{name}}}" for name in copies.FIELDS)
    return {
        "targets": targets,
        "include": _list(_TEXT),
        "defines": defines,
        "dxil_defines": defines,
        "variants": variants,
        "entry_variants": _by_name(variants),
        "exclude_variants": _list(axes),
        "copy_to": _either(_TEXT | {"description": f"A path with any of {fields}"}, {"const": False}),
        "ignore_warnings": _list(_TEXT),
        "language": _choice(name for name, each in LANGUAGES.items() if not each.prebuilt),
        "stage": stage,
        "entries": _either(_list(_TEXT), _by_name(stage)),
        "optimize": optimize,
        "edits": _list({"type": ["string", "object"]}),
        "source_target": _choice(TARGETS),
        "skip": _list(_choice(name for name, kind in kinds.FORMATS.items() if kind.scope == "shader")),
        "budgets": _table(budgets | {"forbidden_capabilities": _list(_TEXT)}),
        "gpus": _list(_TEXT | {"examples": ["navi21", "device"]}),
    }


def _reference(name: str) -> Schema:
    return {"$ref": f"#/definitions/{name}"}


def text() -> bytes:
    forms = _own_forms()
    forms = {
        n: forms[n] if n in settings.OWN_FORMS else _of_type(settings.type_of(n)) for n in settings.NAMES
    }
    dagster = {"nightly": _TEXT, "timezone": _TEXT, "assets": _choice(["shader", "set"]), "scheduler": _TEXT}
    forms |= {
        **dict.fromkeys(["match", "sources", "exclude"], _list(_TEXT)),
        **dict.fromkeys(["out", "cache", "cpp_namespace"], _TEXT),
        **dict.fromkeys(["cache_size", "memory"], _SIZE),
        **dict.fromkeys(["timeout", "cpp_files"], _COUNT | {"minimum": 1}),
        "emit": _list(_choice(kinds.FORMATS)),
        "host_types": _either(_list(_TEXT), {"type": "object"}),
        "pipelines": _by_name(_list(_TEXT)),
        "rules": _list(_table({name: _reference(name) for name in ["match", *settings.NAMES]}, ["match"])),
        "sets": _by_name(_table({name: _reference(name) for name in load.SET_NAMES})),
        "tools": _table(dict.fromkeys(load.TOOLS, _TEXT)),
        "dagster": _table(dagster),
    }
    head = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "shaders.toml"}
    top = _table({name: _reference(name) for name in load.TOP_NAMES})
    return documents.indented(head | top | {"definitions": forms})
