"""Reflects what only a library has: several functions that each use some resources, and subobjects."""

from functools import cached_property

from shader_assets.dxil import container
from shader_assets.dxil.module import Module, Node, Type
from shader_assets.dxil.runtime_data import RuntimeData
from shader_assets.layout.dxil.entry_points import patch_function
from shader_assets.layout.dxil.root_signature import root_signature
from shader_assets.layout.model import Export, Subobject

_ROOT_SIGNATURES = {1: "GlobalRootSignature", 2: "LocalRootSignature"}
_ASSOCIATION, _HIT_GROUP = 8, 11
_CONFIGS = {
    0: ("StateObjectConfig", 1),
    9: ("RaytracingShaderConfig", 2),
    10: ("RaytracingPipelineConfig", 1),
    12: ("RaytracingPipelineConfig1", 2),
}
"""HLSL's name for each kind of subobject that holds only numbers, and how many it holds."""


class Library:
    """The functions and subobjects of a library. Functions go by their mangled names."""

    def __init__(
        self, parts: dict[str, bytes], module: Module, entries: list[Node], operations: set[str]
    ) -> None:
        """`module` declares the entry points `entries`. `operations` names those whose callers matter."""
        self._parts, self._operations = parts, operations
        self._data = RuntimeData(parts["RDAT"])
        self._functions = self._data.functions()
        names = {function: name for name, function in module.functions.items()}
        self._roots = {node[1]: {names[f] for f in (node[0], patch_function(node)) if f} for node in entries}
        """For each entry point, the functions that Direct3D calls."""
        self._helpers = set(self._functions).difference(*self._roots.values())
        self._calls: dict[str, set[Type]] = {}

    @cached_property
    def _program(self) -> Module:
        """The module that has the bodies."""
        return Module(container.bitcode(self._parts["DXIL"]))

    def entry(self, node: Node) -> tuple[str, set[tuple[int, int]], set[str]]:
        """Returns an entry point's plain name, and the resources and operations that it uses or calls."""
        reached = self._reached(self._roots[node[1]])
        resources = {key for name in reached - self._operations for key in self._functions[name].resources}
        return self._functions[node[1]].name, resources, reached & self._operations

    def _reached(self, roots: set[str]) -> set[str]:
        """Returns `roots`, and the functions and operations that they call directly or through others.

        A call is matched by its type, so of two functions with one type both count as called. That is rare,
        since DXC inlines all that is not `[noinline]`.
        """
        callees = self._helpers | self._operations
        if len(self._functions) == 1 or not callees:
            return roots | callees
        functions, found, pending = self._program.functions, set(roots), list(roots)
        while pending:
            if (caller := pending.pop()) not in self._calls:
                self._calls[caller] = self._program.called_types(functions[caller])
            called = {name for name in callees - found if functions[name].type in self._calls[caller]}
            found |= called
            pending += called
        return found

    def exports(self) -> tuple[Export, ...]:
        """Returns the functions that other libraries can link to, by name. DXIL has no offsets for them."""
        names = {self._functions[n].name for n in self._helpers if not self._program.functions[n].is_internal}
        return tuple(Export(name, 0) for name in sorted(names))

    def subobjects(self) -> tuple[Subobject, ...]:
        """Returns the subobjects, sorted by name."""
        return tuple(sorted((self._subobject(*row) for row in self._data.subobjects()), key=lambda s: s.name))

    def _subobject(self, kind: int, name: str, words: list[int]) -> Subobject:
        """Returns the subobject that has this row in the runtime data."""
        data = self._data
        if kind in _ROOT_SIGNATURES:
            return Subobject(
                name, _ROOT_SIGNATURES[kind], root_signature=root_signature(data.data(*words[:2]))
            )
        if kind == _ASSOCIATION:
            return Subobject(
                name, "SubobjectToExportsAssociation", (data.text(words[0]), *data.texts(words[1]))
            )
        if kind == _HIT_GROUP:
            type_ = "ProceduralPrimitiveHitGroup" if words[0] else "TriangleHitGroup"
            return Subobject(name, type_, tuple(map(data.text, words[1 : 4 if words[0] else 3])))
        type_, count = _CONFIGS[kind]
        return Subobject(name, type_, tuple(words[:count]))
