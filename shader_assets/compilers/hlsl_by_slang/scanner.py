"""Finds the declarations among preprocessed tokens. It skips function bodies, and checks nothing."""

from collections.abc import Iterator, Sequence
from typing import NoReturn

from msgspec import structs

from shader_assets.compilers.hlsl_by_slang.declarations import (
    Attribute,
    Declarations,
    Expression,
    Function,
    Record,
    Refusal,
    Type,
    Variable,
    type_named,
)
from shader_assets.compilers.hlsl_by_slang.source import ORDERS, PACK_MATRIX

_MODIFIERS = {*ORDERS, "const", "static", "uniform", "extern", "shared", "volatile", "groupshared", "precise"}
_MODIFIERS |= {"inline", "export", "unorm", "snorm", "globallycoherent", "reordercoherent", "in", "out"}
_MODIFIERS |= {"inout", "linear", "center", "centroid", "sample", "noperspective", "nointerpolation", "point"}
_MODIFIERS |= {"line", "triangle", "lineadj", "triangleadj", "vertices", "indices", "primitives", "payload"}
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_NOT_FROM_THE_HOST = {"static", "groupshared"}


class Unreadable(Refusal):
    """Most often a syntax error, which Slang describes better."""


def scan(tokens: Sequence[str]) -> Declarations:
    scanner = _Scanner(tokens)
    scanner.found.globals += scanner.declarations(until="")
    return scanner.found


class _Scanner:
    def __init__(self, tokens: Sequence[str]) -> None:
        self.found = Declarations()
        self._tokens, self._position = tokens, 0
        self._scope: list[str] = []
        self._pragmas = [
            (index, token.removeprefix(PACK_MATRIX))
            for index, token in enumerate(tokens)
            if token.startswith(PACK_MATRIX)
        ]
        self._half_closed = False
        """Whether the first `>` of a `>>` has been taken."""

    def _peek(self, ahead: int = 0) -> str:
        return self._tokens[at] if (at := self._position + ahead) < len(self._tokens) else ""

    def _take(self, token: str) -> bool:
        if found := self._peek() == token:
            self._position += 1
        return found

    def _expect(self, token: str) -> None:
        if not self._take(token):
            self._give_up()

    def _give_up(self) -> NoReturn:
        raise Unreadable("the form of this declaration", self._position)

    def _name(self) -> str:
        if not (name := self._peek()).isidentifier():
            self._give_up()
        self._position += 1
        return name

    def _path(self) -> str:
        parts = [self._name()]
        while self._take("::"):
            parts.append(self._name())
        return ".".join(parts)

    def _until(self, *ends: str) -> Expression:
        """Takes the tokens before the first of `ends` that stands outside brackets."""
        start, depth = self._position, 0
        while (token := self._peek()) not in ends or depth:
            depth += (token in _CLOSERS) - (token in (")", "]", "}"))
            if not token or depth < 0:
                self._give_up()
            self._position += 1
        return tuple(self._tokens[start : self._position])

    def _group(self) -> tuple[Expression, ...]:
        """Takes a pair of brackets, and gives what commas divide inside."""
        closer = _CLOSERS.get(self._peek()) or self._give_up()
        self._position += 1
        parts = [self._until(",", closer)]
        while self._take(","):
            parts.append(self._until(",", closer))
        self._expect(closer)
        return tuple(parts)

    def _whole(self, name: str) -> str:
        return ".".join([*self._scope, name])

    def _type_in_scope(self, name: str) -> Type | None:
        paths = (".".join([*self._scope[:depth], name]) for depth in range(len(self._scope), -1, -1))
        return next((self.found.types[path] for path in paths if path in self.found.types), None)

    def declarations(self, until: str) -> list[Variable]:
        """Gives the variables that are neither static nor shared by a group."""
        variables: list[Variable] = []
        while not self._take(until) and self._peek():
            variables += [each for each in self._declaration() if not each.modifiers & _NOT_FROM_THE_HOST]
        return variables

    def _nested(self, name: str) -> list[Variable]:
        self._expect("{")
        self._scope.append(name)
        variables = self.declarations(until="}")
        self._scope.pop()
        return variables

    def _declaration(self) -> Iterator[Variable]:
        if self._peek() == ";" or self._peek().startswith(PACK_MATRIX):
            self._position += 1
        elif self._take("namespace"):
            yield from self._nested(self._path())
        elif self._peek() == "using" and self._peek(2) == "=":
            name, self._position = self._peek(1), self._position + 3
            self.found.types[self._whole(name)] = self._type(self._modifiers())
        elif self._take("typedef"):
            for each in self._declarators({}):
                self.found.types[self._whole(each.name)] = each.type
        else:
            attributes = self._attributes()
            if (keyword := self._peek()) in ("cbuffer", "tbuffer"):
                self._position += 1
                block = self._annotated(Variable(self._name(), self._position - 1, Type(keyword)))
                self._expect("{")
                members = Type(keyword, record=Record(self.declarations(until="}")))
                yield structs.replace(block, type=members, attributes=attributes)
            else:
                yield from self._declarators(attributes)

    def _attributes(self) -> dict[str, Attribute]:
        attributes = {}
        while self._take("["):
            doubled = self._take("[")
            while self._peek() != "]":
                name = self._path().replace(".", "::")
                position = self._position - 1
                arguments = self._group() if self._peek() == "(" else ()
                attributes[name.lower()] = Attribute(self._tokens[position], position, arguments)
                self._take(",")
            self._position += 1 + doubled
        self.found.attributes += attributes.items()
        return attributes

    def _modifiers(self) -> set[str]:
        modifiers = set()
        while (word := self._peek()) in _MODIFIERS and not self._type_in_scope(word):
            modifiers.add(self._name())
        return modifiers

    def _type(self, modifiers: set[str]) -> Type:
        """Modifiers that follow the type are added to `modifiers`."""
        if self._peek() in ("struct", "class"):
            found = self._record()
        elif self._take("enum"):
            found = self._enum()
        else:
            self._take("::")
            name = self._path()
            found = self._type_in_scope(name) or self._built_in(name)
        while self._peek() in ("const", *ORDERS):
            modifiers.add(self._name())
        pragma = [order for position, order in self._pragmas if position < self._position][-1:]
        orders = [*modifiers.intersection(ORDERS), found.order, *(pragma if len(found.shape) == 2 else ())]
        return structs.replace(found, order=next(filter(None, orders), None))

    def _built_in(self, name: str) -> Type:
        element, numbers, position = None, [], self._position - 1
        if self._take("<"):
            if self._peek().isidentifier():
                element = self._type(self._modifiers())
            else:
                self._until(",", ">", ">>")
            while not self._half_closed and self._take(","):
                numbers.append(self._until(",", ">", ">>"))
            if self._peek() == ">>":
                self._position += self._half_closed
                self._half_closed = not self._half_closed
            else:
                self._expect(">")
        if name not in ("vector", "matrix"):
            return structs.replace(type_named(name), element=element)
        shape = [*(self.found.number(each, position) for each in numbers), 4, 4][: 1 + (name == "matrix")]
        return Type(element.name if element else "float", tuple(shape))

    def _record(self) -> Type:
        self._position += 1
        self._attributes()
        position = self._position
        name = self._path() if self._peek() != "{" else f"anonymous{position}"
        if self._peek() not in ("{", ":"):
            return self._type_in_scope(name) or Type(name)
        record = Record([])
        found = self.found.types[self._whole(name)] = Type(name, record=record)
        if self._take(":"):
            self._take("public")
            record.members.append(Variable("base", position, self._type(set()), is_base=True))
        record.members += self._nested(name)
        return found

    def _enum(self) -> Type:
        is_scoped = self._take("class") or self._take("struct")
        name = self._name() if self._peek().isidentifier() else ""
        found = self.found.types[self._whole(name)] = self._type(set()) if self._take(":") else Type("int")
        value: Expression = ("0",)
        for item in filter(None, self._group() if self._peek() == "{" else ()):
            value = item[2:] or value
            self._constant(f"{name}.{item[0]}", value)
            if not is_scoped:
                self._constant(item[0], value)
            value = (self._whole(f"{name}.{item[0]}"), "+", "1")
        return found

    def _constant(self, name: str, value: Expression) -> None:
        """Names in `value` are made whole, as they are looked up from here."""
        constants = self.found.constants
        constants[self._whole(name)] = tuple(
            self._whole(word) if self._whole(word) in constants else word for word in value
        )

    def _declarators(self, attributes: dict[str, Attribute]) -> Iterator[Variable]:
        modifiers = self._modifiers()
        attributes |= self._attributes()
        modifiers |= self._modifiers()
        base = self._type(modifiers)
        while not self._take(";"):
            if self._peek() == "operator":
                self._until("{", ";")
                self._function_end()
                return
            variable = self._declarator(base, modifiers, attributes)
            if self._peek() == "(":
                self._function(variable)
                return
            variable = self._annotated(variable)
            if self._take("=") or self._peek() == "{":
                value = self._until(",", ";")
                if {"static", "const"} <= modifiers:
                    self._constant(variable.name, value)
            yield variable
            if self._peek() != ";":
                self._expect(",")

    def _declarator(self, base: Type, modifiers: set[str], attributes: dict[str, Attribute]) -> Variable:
        name, lengths = self._path() if self._peek().isidentifier() else "", []
        position = self._position - 1
        while self._peek() == "[":
            lengths.append(self._group()[0])
        whole = structs.replace(base, lengths=(*lengths, *base.lengths))
        return Variable(name, position, whole, frozenset(modifiers), attributes)

    def _annotated(self, variable: Variable) -> Variable:
        """Takes whatever follows colons."""
        while self._take(":"):
            if self._take("register"):
                words = tuple("".join(part).lower() for part in self._group())
                if variable.register:
                    raise Refusal(f"a second `register` on `{variable.name}`", variable.position)
                variable = structs.replace(variable, register=words)
            elif self._take("packoffset"):
                variable = structs.replace(variable, packoffset=self._group()[0])
            elif self._peek(1) == "(":  # The `read` and `write` of a ray payload.
                self._name()
                self._group()
            elif self._peek().isidentifier() and self._peek() not in self.found.constants:
                variable = structs.replace(variable, semantic=self._name())
            else:
                variable = structs.replace(variable, bits=self._until(",", ";"))
        return variable

    def _function(self, result: Variable) -> None:
        self._expect("(")
        parameters = []
        while not self._take(")"):
            attributes, modifiers = self._attributes(), self._modifiers()
            parameter = self._annotated(self._declarator(self._type(modifiers), modifiers, attributes))
            if self._take("="):
                self._until(",", ")")
            if parameter.type.name != "void":
                parameters.append(parameter)
            if self._peek() != ")":
                self._expect(",")
        self._take("const")
        function = Function(self._annotated(result), tuple(parameters))
        if self._peek() == "{":
            self.found.functions.setdefault(self._whole(result.name), []).append(function)
        self._function_end()

    def _function_end(self) -> None:
        if not self._take(";"):
            self._group()
