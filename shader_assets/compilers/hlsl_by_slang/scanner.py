"""Parses the declarations of preprocessed HLSL, with their types.

Of function bodies it reads only the local types. Unlike `source.declarations`, it resolves every type, and
refuses what it does not understand.
"""

from bisect import bisect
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
from shader_assets.source.integers import add_enumerators, qualified_name, value_of, with_qualified_names

_MODIFIERS = {*ORDERS, "const", "static", "uniform", "extern", "shared", "volatile", "groupshared", "precise"}
_MODIFIERS |= {"inline", "export", "unorm", "snorm", "globallycoherent", "reordercoherent", "in", "out"}
_MODIFIERS |= {"inout", "linear", "center", "centroid", "sample", "noperspective", "nointerpolation", "point"}
_MODIFIERS |= {"line", "triangle", "lineadj", "triangleadj", "vertices", "indices", "primitives", "payload"}
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_AFTER_A_SEMANTIC = {",", ";", ":", ")", "{", "="}
_NOT_FROM_THE_HOST = {"static", "groupshared"}


class Unreadable(Refusal):
    """A refusal of a declaration that cannot be parsed.

    Most often it is a syntax error, which Slang describes better.
    """


def scan(tokens: Sequence[str]) -> Declarations:
    """Returns the declarations among the tokens of preprocessed HLSL. Raises Refusal, such as Unreadable."""
    scanner = _Scanner(tokens)
    scanner.found.globals += scanner.declarations(until="")
    return scanner.found


class _Scanner:
    """A recursive-descent parser of HLSL declarations, which fills `found` as it takes tokens."""

    def __init__(self, tokens: Sequence[str]) -> None:
        self.found = Declarations()
        self._tokens, self._position = tokens, 0
        self._scopes = [""]
        """The scopes around this place, from the outside in, each as the start of its names."""
        self._opened: dict[str, list[str]] = {}
        """The further scopes that a scope sees: a struct's base, and those of `using namespace`."""
        self._namespaces: set[str] = set()
        self._type_names: set[str] = set()
        self._pragmas = [index for index, token in enumerate(tokens) if token.startswith(PACK_MATRIX)]
        self._half_closed = False
        """Whether the first `>` of a `>>` has been taken."""

    def _peek(self, ahead: int = 0) -> str:
        """Returns the next token, or the one `ahead` places from it, without taking it.

        Past the end it is empty.
        """
        return self._tokens[at] if (at := self._position + ahead) < len(self._tokens) else ""

    def _take(self, token: str) -> bool:
        """Takes the next token if it is `token`, and returns whether it was."""
        if found := self._peek() == token:
            self._position += 1
        return found

    def _expect(self, token: str) -> None:
        """Takes the next token, and raises Unreadable unless it is `token`."""
        if not self._take(token):
            self._give_up()

    def _give_up(self) -> NoReturn:
        """Raises Unreadable at the next token."""
        raise Unreadable("the form of this declaration", self._position)

    def _name(self) -> str:
        """Takes an identifier and returns it. Raises Unreadable at any other token."""
        if not (name := self._peek()).isidentifier():
            self._give_up()
        self._position += 1
        return name

    def _path(self) -> str:
        """Takes a name with its namespaces, and returns it with dots: `a::b` gives `a.b`.

        A global `::b` gives `.b`.
        """
        parts = ["", self._name()] if self._take("::") else [self._name()]
        while self._take("::"):
            parts.append(self._name())
        return ".".join(parts)

    def _until(self, *ends: str) -> Expression:
        """Takes and returns the tokens before the first of `ends` that stands outside brackets."""
        start, depth = self._position, 0
        while (token := self._peek()) not in ends or depth:
            depth += (token in _CLOSERS) - (token in (")", "]", "}"))
            if not token or depth < 0:
                self._give_up()
            self._position += 1
        return tuple(self._tokens[start : self._position])

    def _group(self) -> tuple[Expression, ...]:
        """Takes a pair of brackets, and returns the expressions between the commas inside."""
        closer = _CLOSERS.get(self._peek()) or self._give_up()
        self._position += 1
        parts = [self._until(",", closer)]
        while self._take(","):
            parts.append(self._until(",", closer))
        self._expect(closer)
        return tuple(parts)

    def _qualified(self, name: str) -> str:
        """Returns the qualified name of something that is declared as `name` in the current scope."""
        return self._scopes[-1] + name

    def _visible(self) -> list[str]:
        """Returns the scopes in which a name is looked up, in order, with bases and `using namespace`."""
        visible: list[str] = []
        for scope in reversed(self._scopes):
            for inner in (seen := [scope]):
                seen += [further for further in self._opened.get(inner, ()) if further not in seen]
            visible += seen
        return visible

    def _type_in_scope(self, name: str) -> Type | None:
        """Returns the declared type that `name` means here, or None if it means none."""
        if name.rpartition(".")[2] not in self._type_names:
            return None
        path = qualified_name(name, self._visible(), self.found.types)
        return None if path is None else self.found.types[path]

    def _add_type(self, name: str, found: Type) -> Type:
        """Declares a type under this name in the current scope, and returns the type."""
        self._type_names.add(name.rpartition(".")[2])
        self.found.types[self._qualified(name)] = found
        return found

    def _resolved(self, expression: Expression) -> Expression:
        """Returns an expression with qualified names for its constants, to be evaluated in any scope."""
        return with_qualified_names(expression, self._visible(), self.found.constants)

    def declarations(self, until: str) -> list[Variable]:
        """Takes declarations up to and with the token `until`, and returns the variables.

        Those that are `static` or `groupshared` are left out.
        """
        variables: list[Variable] = []
        while not self._take(until) and self._peek():
            variables += [
                variable for variable in self._declaration() if not variable.modifiers & _NOT_FROM_THE_HOST
            ]
        return variables

    def _nested(self, name: str) -> list[Variable]:
        """Takes the braces of the namespace or struct `name`, and returns its non-static variables."""
        self._expect("{")
        outer = list(self._scopes)
        for part in name.split("."):
            self._namespaces.add(self._qualified(part))
            self._scopes.append(self._qualified(f"{part}."))
        variables = self.declarations(until="}")
        self._scopes = outer
        return variables

    def _open(self, scope: str, name: str) -> None:
        """Makes the names in the namespace or struct `name` visible from `scope`."""
        if path := qualified_name(name, self._visible(), self._namespaces):
            self._opened.setdefault(scope, []).append(f"{path}.")

    def _declaration(self) -> Iterator[Variable]:
        """Takes one declaration, and yields its variables.

        Its types, functions and constants go into `found`.
        """
        if self._peek() == ";" or self._peek().startswith(PACK_MATRIX):
            self._position += 1
        elif self._take("namespace"):
            yield from self._nested(self._path())
        elif self._take("using"):
            if self._take("namespace"):
                self._open(self._scopes[-1], self._path())
            else:
                name = self._name()
                self._expect("=")
                self._add_type(name, self._type(self._modifiers()))
        elif self._take("typedef"):
            for declarator in self._declarators({}):
                self._add_type(declarator.name, declarator.type)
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
        """Takes any `[...]` and `[[...]]`, and returns their attributes by name in lower case.

        They go into `found` too.
        """
        attributes = {}
        while self._take("["):
            doubled = self._take("[")
            while self._peek() != "]":
                name = self._path().replace(".", "::")
                position = self._position - 1
                arguments = tuple(map(self._resolved, self._group())) if self._peek() == "(" else ()
                attributes[name.lower()] = Attribute(self._tokens[position], position, arguments)
                self._take(",")
            self._position += 1 + doubled
        self.found.attributes += attributes.items()
        return attributes

    def _modifiers(self) -> set[str]:
        """Takes and returns any keywords that stand before a type, such as `const` and `nointerpolation`."""
        modifiers = set()
        while (word := self._peek()) in _MODIFIERS and not self._type_in_scope(word):
            modifiers.add(self._name())
        return modifiers

    def _type(self, modifiers: set[str]) -> Type:
        """Takes a type, and returns it with the matrix order that a keyword, a typedef or a pragma gives.

        `modifiers` are those before the type, and any that follow it are added to them.
        """
        if self._peek() in ("struct", "class"):
            found = self._record()
        elif self._take("enum"):
            found = self._enum()
        else:
            name = self._path()
            found = self._type_in_scope(name) or self._built_in(name)
        while self._peek() in ("const", *ORDERS):
            modifiers.add(self._name())
        last = bisect(self._pragmas, self._position - 1)
        pragma = [self._tokens[at].removeprefix(PACK_MATRIX) for at in self._pragmas[max(last - 1, 0) : last]]
        orders = [*modifiers.intersection(ORDERS), found.order, *(pragma if len(found.shape) == 2 else ())]
        return structs.replace(found, order=next(filter(None, orders), None))

    def _built_in(self, name: str) -> Type:
        """Takes any template arguments after a built-in name, such as `vector`, and returns the type."""
        element, numbers, position = None, [], self._position - 1
        if name.rpartition(".")[2] in self._type_names and not type_named(name).is_numeric:
            raise Unreadable(f"this way to name the type `{self._tokens[position]}`", position)
        if self._take("<"):
            if self._peek().isidentifier() or self._peek() == "::":
                element = self._type(self._modifiers())
            if not self._half_closed:
                self._until(",", ">", ">>")
            while not self._half_closed and self._take(","):
                numbers.append(self._resolved(self._until(",", ">", ">>")))
            if self._peek() == ">>":
                self._position += self._half_closed
                self._half_closed = not self._half_closed
            else:
                self._expect(">")
        if name not in ("vector", "matrix"):
            return structs.replace(type_named(name), element=element)
        shape = [*(self.found.number(number, position) for number in numbers), 4, 4][: 1 + (name == "matrix")]
        return Type(element.name if element else "float", tuple(shape))

    def _record(self) -> Type:
        """Takes a `struct` or `class` with any base and members, declares it, and returns its type."""
        self._position += 1
        self._attributes()
        position = self._position
        name = self._path() if self._peek() != "{" else f"anonymous{position}"
        if self._peek() not in ("{", ":"):
            return self._type_in_scope(name) or Type(name)
        record = Record([])
        found = self._add_type(name, Type(name, record=record))
        if self._take(":"):
            self._take("public")
            start = self._position
            self._open(self._qualified(f"{name}."), self._path())
            self._position = start
            record.members.append(Variable("base", position, self._type(set()), is_base=True))
        record.members += self._nested(name)
        return found

    def _enum(self) -> Type:
        """Takes what follows `enum`, declares its type and its constants, and returns its underlying type."""
        is_scoped = self._take("class") or self._take("struct")
        name = self._name() if self._peek().isidentifier() else ""
        found = self._add_type(name, self._type(set()) if self._take(":") else Type("int"))
        items = self._group() if self._peek() == "{" else ()
        add_enumerators(
            self.found.constants, items, [self._qualified(f"{name}."), *self._visible()], is_scoped
        )
        return found

    def _declarators(self, attributes: dict[str, Attribute]) -> Iterator[Variable]:
        """Takes a type and then a function or a list of variables, and yields the variables.

        `attributes` are those that stood before the type.
        """
        modifiers = self._modifiers()
        attributes |= self._attributes()
        modifiers |= self._modifiers()
        base, type_word = self._type(modifiers), self._peek(-1)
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
                    self._constant(variable, value)
            yield structs.replace(variable, type_word=type_word)
            if self._peek() != ";":
                self._expect(",")

    def _constant(self, variable: Variable, value: Expression) -> None:
        """Records the value of a `static const` variable, or None if it is no plain integer."""
        kind, constants = variable.type, self.found.constants
        is_integer = ("int" in kind.name or kind.name == "dword") and not (kind.shape or kind.lengths)
        number = value_of(self._resolved(value), constants) if is_integer else None
        constants[self._qualified(variable.name)] = number

    def _declarator(self, base: Type, modifiers: set[str], attributes: dict[str, Attribute]) -> Variable:
        """Takes a name and any array lengths, and returns the variable with the type `base`."""
        name, lengths = self._path() if self._peek().isidentifier() else "", []
        position = self._position - 1
        while self._peek() == "[":
            lengths.append(self._resolved(self._group()[0]))
        whole = structs.replace(base, lengths=(*lengths, *base.lengths))
        return Variable(name, position, whole, frozenset(modifiers), attributes)

    def _annotated(self, variable: Variable) -> Variable:
        """Returns a variable with any `: register`, `: packoffset`, semantic or bit width that follows."""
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
            elif self._peek().isidentifier() and self._peek(1) in _AFTER_A_SEMANTIC:
                variable = structs.replace(variable, semantic=self._name())
            else:
                variable = structs.replace(variable, bits=self._resolved(self._until(",", ";")))
        return variable

    def _function(self, result: Variable) -> None:
        """Takes a function's parameters and body, and records it if it has a body.

        `result` has its name and return type.
        """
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
            self.found.functions.setdefault(self._qualified(result.name), []).append(function)
        self._function_end()

    def _function_end(self) -> None:
        """Takes a prototype's semicolon or a function's body, of which only the local types are recorded."""
        if self._take(";"):
            return
        start = self._position
        self._group()
        end, self._position = self._position, start
        self._scopes.append(self._qualified(f"body{start}."))
        while self._position < end:
            if self._peek() in ("struct", "class", "typedef", "using") and self._peek(-1) != "(":
                list(self._declaration())
            else:
                self._position += 1
        self._scopes.pop()
