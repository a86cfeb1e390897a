"""Parses the declarations of preprocessed HLSL, with their types.

It notes where function bodies and initialisers are, and leaves them to `statements.py`. Unlike
`source.declarations`, it resolves every type, and refuses what it does not understand.
"""

from bisect import bisect
from collections.abc import Iterator, Sequence
from typing import NoReturn

from msgspec import structs

from shader_assets import limits
from shader_assets.compilers.hlsl_by_slang.declarations import (
    ORDERS,
    PACK_MATRIX,
    Attribute,
    Declarations,
    Expression,
    Function,
    Initializer,
    Record,
    Refusal,
    Type,
    Variable,
    type_named,
)
from shader_assets.source.integers import add_enumerators, qualified_name, value_of, with_qualified_names

MODIFIERS = {*ORDERS, "const", "static", "uniform", "extern", "shared", "volatile", "groupshared", "precise"}
MODIFIERS |= {"inline", "export", "unorm", "snorm", "globallycoherent", "reordercoherent", "in", "out"}
MODIFIERS |= {"inout", "linear", "center", "centroid", "sample", "noperspective", "nointerpolation", "point"}
MODIFIERS |= {"line", "triangle", "lineadj", "triangleadj", "vertices", "indices", "primitives", "payload"}
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_AFTER_A_SEMANTIC = {",", ";", ":", ")", "{", "="}
_NOT_FROM_THE_HOST = {"static", "groupshared"}


class Unreadable(Refusal):
    """A refusal of code that cannot be parsed, or whose types do not fit.

    Most often it is a mistake in the source, which Slang describes better.
    """


def used_too_early(name: str, position: int) -> Refusal:
    """Returns the refusal of a name for which DXC finds an earlier declaration, and Slang a later one."""
    return Refusal(f"`{name.replace('.', '::')}`, which is declared again or only further on,", position)


def _closers(tokens: Sequence[str]) -> dict[int, int]:
    """Returns the index of the bracket that closes each opening one, by that one's index."""
    closers, opened = {}, []
    for index, token in enumerate(tokens):
        if token in _CLOSERS:
            opened.append(index)
        elif token in (")", "]", "}") and opened:
            closers[opened.pop()] = index
    return closers


class Scanner:
    """A recursive-descent parser of HLSL declarations, which fills `found` as it takes tokens.

    `scan` reads the whole source. After that, setting `position` and `scopes` lets it read inside a function.
    """

    def __init__(self, tokens: Sequence[str]) -> None:
        self.found = Declarations()
        self.tokens, self.position = tokens, 0
        self.scopes = [""]
        """The scopes around this place, from the outside in, each as the start of its names."""
        self.struct_scopes: set[str] = set()
        self.closers = _closers(tokens)
        self._depth = 0
        self._opened: dict[str, list[tuple[str, int]]] = {}
        """The further scopes that a scope sees, each from a token on: a base, or a `using namespace`."""
        self._sizes: dict[Record, tuple[int, int]] = {}
        """Each struct's depth of nesting, and its members with those of all inner structs."""
        self._type_positions: dict[str, int] = {}
        self._type_uses: list[tuple[str, list[str], str, int]] = []
        """Each use of a type inside a scope: its name, the visible scopes, what it meant, and its token."""
        self._namespaces: set[str] = set()
        self._type_names: set[str] = set()
        self._pragmas = [index for index, token in enumerate(tokens) if token.startswith(PACK_MATRIX)]
        self._half_closed = False
        """Whether the first `>` of a `>>` has been taken."""

    def scan(self) -> Declarations:
        """Reads the source's declarations, and returns them. Raises Refusal, such as Unreadable."""
        self.found.globals += self.declarations(until="")
        return self.found

    def refuse_later_types(self) -> None:
        """Raises Refusal if a type's name was used before a nearer type of that name was declared."""
        for name, visible, path, position in self._type_uses:
            if qualified_name(name, visible, self.found.types) != path:
                raise used_too_early(name, position)

    def descend(self) -> None:
        """Counts one more level of nesting, until `ascend`. Raises Refusal past the limit."""
        self._depth += 1
        if self._depth > limits.CODE_NESTING:
            raise Refusal(
                f"code that is nested deeper than the limit of {limits.CODE_NESTING}", self.position
            )

    def ascend(self) -> None:
        """Ends the level of nesting that `descend` began."""
        self._depth -= 1

    def skip_brackets(self) -> None:
        """Takes an opening bracket, its closing one and all between."""
        self.position = (self.closers.get(self.position) or self.give_up()) + 1

    def peek(self, ahead: int = 0) -> str:
        """Returns the next token, or the one `ahead` places from it, without taking it.

        Past the end it is empty.
        """
        return self.tokens[at] if (at := self.position + ahead) < len(self.tokens) else ""

    def take(self, token: str) -> bool:
        """Takes the next token if it is `token`, and returns whether it was."""
        if found := self.peek() == token:
            self.position += 1
        return found

    def expect(self, token: str) -> None:
        """Takes the next token, and raises Unreadable unless it is `token`."""
        if not self.take(token):
            self.give_up()

    def give_up(self) -> NoReturn:
        """Raises Unreadable at the next token."""
        raise Unreadable("the form of this code", self.position)

    def _name(self) -> str:
        """Takes an identifier and returns it. Raises Unreadable at any other token."""
        if not (name := self.peek()).isidentifier():
            self.give_up()
        self.position += 1
        return name

    def path(self) -> str:
        """Takes a name with its namespaces, and returns it with dots: `a::b` gives `a.b`.

        A global `::b` gives `.b`.
        """
        parts = ["", self._name()] if self.take("::") else [self._name()]
        while self.take("::"):
            parts.append(self._name())
        return ".".join(parts)

    def _until(self, *ends: str) -> Expression:
        """Takes and returns the tokens before the first of `ends` that stands outside brackets."""
        start = self.position
        while (token := self.peek()) not in ends:
            if token in _CLOSERS:
                self.skip_brackets()
            elif token in ("vector", "matrix") and self.peek(1) == "<":  # Its commas end nothing.
                self.position += 1
                self.built_in(token)
            elif token in ("", ")", "]", "}"):
                self.give_up()
            else:
                self.position += 1
        return tuple(self.tokens[start : self.position])

    def _group(self) -> tuple[Expression, ...]:
        """Takes a pair of brackets, and returns the expressions between the commas inside."""
        closer = _CLOSERS.get(self.peek()) or self.give_up()
        self.position += 1
        parts = [self._until(",", closer)]
        while self.take(","):
            parts.append(self._until(",", closer))
        self.expect(closer)
        return tuple(parts)

    def qualified(self, name: str) -> str:
        """Returns the qualified name of something that is declared as `name` in the current scope."""
        return self.scopes[-1] + name

    def visible(self) -> list[str]:
        """Returns the scopes in which a name is looked up, in order, with bases and `using namespace`."""
        if not self._opened:
            return self.scopes[::-1]
        visible: list[str] = []
        for scope in reversed(self.scopes):
            for inner in (seen := [scope]):
                opened = self._opened.get(inner, ())
                seen += [further for further, at in opened if at <= self.position and further not in seen]
            visible += seen
        return visible

    def type_in_scope(self, name: str) -> Type | None:
        """Returns the declared type that `name` means here, or None if it means none.

        Raises Refusal if the nearest type of that name is declared further on.
        """
        if name.rpartition(".")[2] not in self._type_names:
            return None
        if (path := qualified_name(name, visible := self.visible(), self.found.types)) is None:
            return None
        if self._type_positions[path] > self.position and path.removesuffix(name) not in self.struct_scopes:
            raise used_too_early(name, self.position)
        if len(visible) > 1:
            self._type_uses.append((name, visible, path, self.position - 1))
        return self.found.types[path]

    def _add_type(self, name: str, found: Type) -> Type:
        """Declares a type under this name in the current scope, and returns the type."""
        self._type_names.add(name.rpartition(".")[2])
        self.found.types[self.qualified(name)] = found
        self._type_positions.setdefault(self.qualified(name), self.position)
        return found

    def _resolved(self, expression: Expression) -> Expression:
        """Returns an expression with qualified names for its constants, to be evaluated in any scope."""
        return with_qualified_names(expression, self.visible(), self.found.constants)

    def declarations(self, until: str) -> list[Variable]:
        """Takes declarations up to and with the token `until`, and returns the variables.

        Those that are `static` or `groupshared` are left out.
        """
        variables: list[Variable] = []
        self.descend()
        while not self.take(until) and self.peek():
            variables += [
                variable for variable in self.declaration() if not variable.modifiers & _NOT_FROM_THE_HOST
            ]
        self.ascend()
        return variables

    def _nested(self, name: str) -> list[Variable]:
        """Takes the braces of the namespace or struct `name`, and returns its non-static variables."""
        self.expect("{")
        outer = list(self.scopes)
        for part in name.split("."):
            self._namespaces.add(self.qualified(part))
            self.scopes.append(self.qualified(f"{part}."))
        variables = self.declarations(until="}")
        self.scopes = outer
        return variables

    def _open(self, scope: str, name: str) -> None:
        """Makes the names in the namespace or struct `name` visible from `scope`."""
        if path := qualified_name(name, self.visible(), self._namespaces):
            self._opened.setdefault(scope, []).append((f"{path}.", self.position))

    def declaration(self) -> Iterator[Variable]:
        """Takes one declaration, and yields its variables.

        Its types, functions and constants go into `found`.
        """
        if self.peek() == ";" or self.peek().startswith(PACK_MATRIX):
            self.position += 1
        elif self.take("namespace"):
            yield from self._nested(self.path())
        elif self.take("using"):
            if self.take("namespace"):
                self._open(self.scopes[-1], self.path())
            else:
                name = self._name()
                self.expect("=")
                self._add_type(name, self.type(self.modifiers()))
        elif self.take("typedef"):
            for declarator in self._declarators({}, self.position):
                self._add_type(declarator.name, declarator.type)
        else:
            first, attributes = self.position, self._attributes()
            if (keyword := self.peek()) in ("cbuffer", "tbuffer"):
                self.position += 1
                block = self._annotated(Variable(self._name(), self.position - 1, Type(keyword)))
                self.expect("{")
                start, members = self.position, Type(keyword, record=Record(self.declarations(until="}")))
                if "static" in (inside := self.tokens[start : self.position]):  # DXC reads a member for it.
                    raise Refusal(f"a `static` in a `{keyword}`", start + inside.index("static"))
                yield structs.replace(block, type=members, attributes=attributes)
            else:
                for variable in self._declarators(attributes, first):
                    self.found.variables[self.qualified(variable.name)] = variable
                    yield variable

    def _attributes(self) -> dict[str, Attribute]:
        """Takes any `[...]` and `[[...]]`, and returns their attributes by name in lower case.

        They go into `found` too.
        """
        attributes = {}
        while self.take("["):
            doubled = self.take("[")
            while self.peek() != "]":
                name = self.path().replace(".", "::")
                position = self.position - 1
                arguments = tuple(map(self._resolved, self._group())) if self.peek() == "(" else ()
                attributes[name.lower()] = Attribute(self.tokens[position], position, arguments)
                self.take(",")
            self.position += 1 + doubled
        self.found.attributes += attributes.items()
        return attributes

    def modifiers(self) -> set[str]:
        """Takes and returns any keywords that stand before a type, such as `const` and `nointerpolation`."""
        modifiers = set()
        while (word := self.peek()) in MODIFIERS and not self.type_in_scope(word):
            modifiers.add(self._name())
        return modifiers

    def type(self, modifiers: set[str]) -> Type:
        """Takes a type, and returns it with the matrix order that a keyword, a typedef or a pragma gives.

        `modifiers` are those before the type, and any that follow it are added to them.
        """
        self.descend()
        if self.peek() in ("struct", "class"):
            found = self._record()
        elif self.take("enum"):
            found = self._enum()
        else:
            name = self.path()
            found = self.type_in_scope(name) or self.built_in(name)
        self.ascend()
        while self.peek() in ("const", *ORDERS):
            modifiers.add(self._name())
        last = bisect(self._pragmas, self.position - 1)
        pragma = [self.tokens[at].removeprefix(PACK_MATRIX) for at in self._pragmas[max(last - 1, 0) : last]]
        orders = [*modifiers.intersection(ORDERS), found.order, *(pragma if len(found.shape) == 2 else ())]
        return structs.replace(found, order=next(filter(None, orders), None))

    def built_in(self, name: str) -> Type:
        """Takes any template arguments after a built-in name, such as `vector`, and returns the type."""
        element, numbers, position = None, [], self.position - 1
        if name.rpartition(".")[2] in self._type_names and not type_named(name).is_numeric:
            raise Unreadable(f"this way to name the type `{self.tokens[position]}`", position)
        if self.take("<"):
            if self.peek().isidentifier() or self.peek() == "::":
                element = self.type(self.modifiers())
            if not self._half_closed:
                self._until(",", ">", ">>")
            while not self._half_closed and self.take(","):
                numbers.append(self._resolved(self._until(",", ">", ">>")))
            if self.peek() == ">>":
                self.position += self._half_closed
                self._half_closed = not self._half_closed
            else:
                self.expect(">")
        if name not in ("vector", "matrix"):
            return structs.replace(type_named(name), element=element)
        shape = [*(self.found.number(number, position) for number in numbers), 4, 4][: 1 + (name == "matrix")]
        return Type(element.name if element else "float", tuple(shape))

    def _record(self) -> Type:
        """Takes a `struct` or `class` with any base and members, declares it, and returns its type."""
        self.position += 1
        self._attributes()
        position = self.position
        name = self.path() if self.peek() != "{" else f"anonymous{position}"
        if self.peek() not in ("{", ":"):
            return self.type_in_scope(name) or Type(name)
        record = Record([], self.qualified(f"{name}."))
        self.struct_scopes.add(record.scope)
        found = self._add_type(name, Type(name, record=record, is_anonymous=self.position == position))
        if self.take(":"):
            self.take("public")
            start = self.position
            self._open(self.qualified(f"{name}."), self.path())
            self.position = start
            record.members.append(Variable("base", position, self.type(set()), is_base=True))
        record.members += self._nested(name)
        self._measure(record, position)
        return found

    def _measure(self, record: Record, position: int) -> None:
        """Notes how deep and how large a struct is, at the token `position`. Raises Refusal past a limit."""
        inner = [
            kind.record
            for member in record.members
            for kind in (member.type, member.type.element)
            if kind and kind.record
        ]
        if record in (member.type.record for member in record.members):
            raise Unreadable("a struct that holds itself", position)
        sizes = [self._sizes.get(each, (0, 0)) for each in inner]
        depth = 1 + max((depth for depth, _ in sizes), default=0)
        count = len(record.members) + sum(count for _, count in sizes)
        if depth > limits.TYPE_NESTING or count > limits.MEMBERS:
            most = f"{limits.TYPE_NESTING} levels or {limits.MEMBERS:,} members"
            raise Refusal(f"a struct that passes the limit of {most}", position)
        self._sizes[record] = depth, count

    def _enum(self) -> Type:
        """Takes what follows `enum`, declares its type and its constants, and returns its underlying type."""
        is_scoped = self.take("class") or self.take("struct")
        name = self._name() if self.peek().isidentifier() else ""
        scope = self.qualified(f"{name}.")
        underlying = self.type(set()) if (is_fixed := self.take(":")) else Type("int")
        modifiers = frozenset({"const", "enum", *(["fixed"] if is_fixed or is_scoped else [])})
        found = self._add_type(
            name, structs.replace(underlying, enum=scope[:-1] if name else f"anonymous{self.position}")
        )
        if self.peek() != "{":
            return found
        start = self.position
        add_enumerators(self.found.constants, self._group(), [scope, *self.visible()], is_scoped)
        self.position = start + 1
        self.scopes.append(scope)
        while not self.take("}"):
            item = Variable(self._name(), self.position - 1, found, modifiers)
            for around in self.scopes[-1 if is_scoped else -2 :]:
                self.found.variables[around + item.name] = item
            if self.take("="):
                self._initializer(item, ",", "}")
            else:
                self.found.initializers.append(
                    Initializer(self.position, self.position, tuple(self.scopes), item)
                )
            self.take(",")
        self.scopes.pop()
        return found

    def _initializer(self, variable: Variable, *ends: str) -> Expression:
        """Takes and returns a variable's value, up to one of `ends`, and notes where it is."""
        start, value = self.position, self._until(*ends)
        self.found.initializers.append(Initializer(start, self.position, tuple(self.scopes), variable))
        return value

    def _declarators(self, attributes: dict[str, Attribute], first: int) -> Iterator[Variable]:
        """Takes a type and then a function or a list of variables, and yields the variables.

        `attributes` are those that stood before the type, from the token `first` on.
        """
        start, modifiers = self.position, self.modifiers()
        attributes |= self._attributes()
        modifiers |= self.modifiers()
        base, type_word = self.type(modifiers), self.peek(-1)
        while not self.take(";"):
            if self.peek() == "operator":
                self._until("{", ";")
                self._function_end()
                return
            variable = self._declarator(base, modifiers, attributes)
            if self.peek() == "(":
                self._function(variable, first)
                return
            variable = self._annotated(variable)
            if self.take("=") or self.peek() == "{":
                value = self._initializer(structs.replace(variable, start=start), ",", ";")
                if {"static", "const"} <= modifiers:
                    self._constant(variable, value)
            yield structs.replace(variable, type_word=type_word)
            if self.peek() != ";":
                self.expect(",")

    def _constant(self, variable: Variable, value: Expression) -> None:
        """Records the value of a `static const` variable, or None if it is no plain integer."""
        kind, constants = variable.type, self.found.constants
        is_integer = ("int" in kind.name or kind.name == "dword") and not (kind.shape or kind.lengths)
        number = value_of(self._resolved(value), constants) if is_integer else None
        constants[self.qualified(variable.name)] = number

    def _declarator(self, base: Type, modifiers: set[str], attributes: dict[str, Attribute]) -> Variable:
        """Takes a name and any array lengths, and returns the variable with the type `base`."""
        name, lengths = self.path() if self.peek().isidentifier() else "", []
        position = self.position - 1
        while self.peek() == "[":
            start = self.position + 1
            lengths.append(length := self._resolved(self._group()[0]))
            if length:
                noted = Initializer(start, self.position - 1, tuple(self.scopes), None, length)
                self.found.initializers.append(noted)
        whole = structs.replace(base, lengths=(*lengths, *base.lengths))
        return Variable(name, position, whole, frozenset(modifiers), attributes)

    def _annotated(self, variable: Variable) -> Variable:
        """Returns a variable with any `: register`, `: packoffset`, semantic or bit width that follows."""
        while self.take(":"):
            if self.take("register"):
                words = tuple("".join(part).lower() for part in self._group())
                if variable.register:
                    raise Refusal(f"a second `register` on `{variable.name}`", variable.position)
                variable = structs.replace(variable, register=words)
            elif self.take("packoffset"):
                variable = structs.replace(variable, packoffset=self._group()[0])
            elif self.peek(1) == "(":  # The `read` and `write` of a ray payload.
                self._name()
                self._group()
            elif self.peek().isidentifier() and self.peek(1) in _AFTER_A_SEMANTIC:
                variable = structs.replace(variable, semantic=self._name())
            else:
                variable = structs.replace(variable, bits=self._resolved(self._until(",", ";")))
        return variable

    def _function(self, result: Variable, start: int) -> None:
        """Takes a function's parameters and body, and records it.

        `result` has its name and return type, and `start` is its first token.
        """
        self.expect("(")
        parameters = []
        while not self.take(")"):
            attributes, modifiers = self._attributes(), self.modifiers()
            parameter = self._annotated(self._declarator(self.type(modifiers), modifiers, attributes))
            if self.take("="):
                parameter = structs.replace(parameter, has_default=True)
                self._initializer(parameter, ",", ")")
            if parameter.type.name != "void":
                parameters.append(parameter)
            if self.peek() != ")":
                self.expect(",")
        self.take("const")
        result = self._annotated(result)
        body = self.position if self.peek() == "{" else None
        table = self.found.prototypes if body is None else self.found.functions
        function = Function(result, tuple(parameters), tuple(self.scopes), body, start)
        table.setdefault(self.qualified(result.name), []).append(function)
        self._function_end()

    def _function_end(self) -> None:
        """Takes a prototype's semicolon, or passes over a function's body."""
        if not self.take(";"):
            self.skip_brackets()
