"""Reads the functions that an entry point can reach, and rewrites them to mean in Slang what they do in DXC.

Every literal gets a type, every conversion a cast, and every call the exact types of the overload that DXC
chooses. What cannot be rewritten so is refused.
"""

from collections.abc import Iterable

from msgspec import structs

from shader_assets.compilers.hlsl_by_slang import constants, intrinsics
from shader_assets.compilers.hlsl_by_slang.constants import Number
from shader_assets.compilers.hlsl_by_slang.conversions import Rewriter, Value
from shader_assets.compilers.hlsl_by_slang.declarations import (
    PACK_MATRIX,
    Expression,
    Function,
    Initializer,
    Refusal,
    Type,
    Variable,
)
from shader_assets.compilers.hlsl_by_slang.effects import NO_BODY, Effects, check_order
from shader_assets.compilers.hlsl_by_slang.expressions import ExpressionReader
from shader_assets.compilers.hlsl_by_slang.initializers import BraceWriter
from shader_assets.compilers.hlsl_by_slang.other_entries import drop_others
from shader_assets.compilers.hlsl_by_slang.scalars import BOOL, ENUMS, INT, UINT, scalar_of
from shader_assets.compilers.hlsl_by_slang.scanner import MODIFIERS, Scanner
from shader_assets.compilers.unit import CompileOptions

_DECLARING = ("struct", "class", "enum", "typedef", "using")
_GLOBALS = -2
"""Stands for a function's body, for the initialisers outside all functions."""


def rewrite_code(scanner: Scanner, words: list[str], entry: str | None, options: CompileOptions) -> str:
    """Changes `words`, which Slang gets for the scanned tokens, so that they compute what DXC's module would.

    Returns the Slang functions that they then need. Functions that neither the entry point nor a global's
    initialiser can reach are left unread. Raises Refusal.
    """
    roots = _functions_named(scanner, entry or "main")
    for attribute in [root.result.attributes.get("patchconstantfunc") for root in roots]:
        roots += _functions_named(scanner, attribute.text) if attribute else ()
    _StatementReader(scanner, code := Rewriter(words), options).read(roots)
    scanner.refuse_later_types()
    drop_others(scanner, words, roots)
    return "".join(code.helpers)


def _functions_named(scanner: Scanner, name: str) -> list[Function]:
    """Returns the functions that a name such as `main` or `fx::main` may mean, in any namespace."""
    last = name.replace("::", ".").rpartition(".")[2]
    return [
        each
        for overloads in scanner.found.functions.values()
        for each in overloads
        if each.result.name == last
    ]


class _StatementReader:
    """A recursive-descent parser of function bodies and initialisers."""

    def __init__(self, scanner: Scanner, code: Rewriter, options: CompileOptions) -> None:
        self._scanner, self._code = scanner, code
        self._reader = ExpressionReader(scanner, code, options)
        self._lengths: dict[Expression, int] = {}
        self._next_enumerators: dict[str, Number] = {}
        self._braces = BraceWriter(scanner, code, self._lengths, self._reader.plain)
        self._has_loop_scopes = options.hlsl.version >= 2021
        self._result = self._selector = Type("void")
        """The types of the function's result, and of the innermost `switch`."""

    def read(self, roots: Iterable[Function]) -> None:
        """Reads the global initialisers, the functions `roots`, and all the functions that those call."""
        reader = self._reader
        outside = reader.effects
        self._initializers(0)
        reader.called += roots
        effects = {NO_BODY: Effects(), _GLOBALS: outside}
        for function in reader.called:  # It grows meanwhile.
            if function.body is not None and function.body not in effects:
                effects[function.body] = reader.effects = Effects()
                self._function(function, function.body)
        check_order(effects)

    def _function(self, function: Function, body: int) -> None:
        """Reads a function's body, which starts at the token `body`."""
        scanner, around = self._scanner, function.scopes[-1]
        scanner.position, scanner.scopes = body, list(function.scopes)
        self._reader.this = scanner.found.types.get(around[:-1]) if around in scanner.struct_scopes else None
        self._result = self._reader.plain(function.result.type)
        self._open_scope("parameters")
        for parameter in function.parameters:
            scanner.found.variables[scanner.qualified(parameter.name)] = parameter
        self._statement()

    def _open_scope(self, purpose: str = "") -> None:
        """Starts a scope for local names, with a `{` in its name. Popping the scanner's `scopes` ends it."""
        self._scanner.scopes.append(f"{{{purpose}{self._scanner.position}.")

    def _initializers(self, first: int) -> None:
        """Reads the expressions that the scanner has found in declarations, from the index `first` on."""
        scanner = self._scanner
        position, scopes = scanner.position, scanner.scopes
        for initializer in scanner.found.initializers[first:]:
            scanner.position, scanner.scopes = initializer.start, list(initializer.scopes)
            self._reader.has_varied, helper_calls = False, self._code.helper_calls
            self._initializer(initializer)
            if initializer.variable and "static" in initializer.variable.modifiers:
                is_varying = self._reader.has_varied or self._code.helper_calls > helper_calls
                self._static(initializer.variable, initializer, is_varying)
            if scanner.position != initializer.end:
                scanner.give_up()
        scanner.position, scanner.scopes = position, scopes

    def _initializer(self, initializer: Initializer) -> None:
        """Reads an array length or a variable's value, and remembers it if it is constant."""
        reader, variable = self._reader, initializer.variable
        if variable is None:
            if (length := self._code.convert(reader.assignment(), INT, ()).number) is not None:
                self._lengths[initializer.length] = int(length)
        elif "enum" in variable.modifiers:
            self._enumerator(variable, initializer)
        elif self._scanner.peek() == "{":
            items = self._list()
            reader.in_order(items)
            self._braces.write(variable.type, items, initializer.start)
        else:
            value = self._code.assign(reader.assignment(), reader.plain(variable.type))
            # The host supplies a global `const` that is not `static`.
            is_own = "static" in variable.modifiers or "{" in initializer.scopes[-1]
            if value.number is not None and is_own and not variable.has_default:
                reader.numbers[variable.position] = value.number
            elif value.access and intrinsics.is_writable(variable.type):
                reader.same_resource[variable.position] = value.access

    def _static(self, variable: Variable, initializer: Initializer, is_varying: bool) -> None:
        """Finishes a `static` variable. To Slang a `static const` must be known before the shader runs.

        So it loses its `const` if it `is_varying`, which means that only a run can tell its value.
        """
        if "{" not in initializer.scopes[-1]:
            span = range(initializer.start, initializer.end)
            self._reader.effects.keep_pure(span, "a global's initialiser that changes {}")
        if is_varying and "const" in variable.modifiers:
            self._reader.varying.add(variable.position)
            for index in range(variable.start, variable.position):
                if self._scanner.tokens[index] == "const":
                    self._code.words[index] = ""

    def _enumerator(self, item: Variable, initializer: Initializer) -> None:
        """Works out an enumerator's value. Raises Refusal unless it has one that fits its enum's 32 bits."""
        number: Number | None = self._next_enumerators.get(item.type.enum, 0)
        value = self._reader.assignment() if initializer.end > initializer.start else None
        if value:  # Another enumerator stands for a number of its underlying type.
            value = self._code.to_scalar(value, ENUMS.get(value.scalar, value.scalar))
            number = value.number
        scalar = scalar_of(self._reader.plain(structs.replace(item.type, enum="")))
        if number is None or scalar not in (INT, UINT) or constants.fitted(number, scalar) != number:
            raise Refusal(
                f"`{item.name}`, whose value is no plain number of its enum's 32-bit type,", item.position
            )
        if value:
            self._code.convert(value, scalar, ())
        if "fixed" not in item.modifiers:
            is_unsigned = self._reader.is_unsigned
            is_unsigned[item.type.enum] = is_unsigned.get(item.type.enum, True) and number >= 0
        self._reader.numbers[item.position], self._next_enumerators[item.type.enum] = number, number + 1

    def _list(self) -> list[Value]:
        """Takes an initialiser list, removes its braces, and returns its items with those of inner lists."""
        scanner, words, items = self._scanner, self._code.words, list[Value]()
        scanner.descend()
        words[scanner.position] = ""
        scanner.expect("{")
        while not scanner.take("}"):
            items += self._list() if scanner.peek() == "{" else [self._reader.assignment()]
            if scanner.peek() != "}":
                words[scanner.position] = "" if scanner.peek(1) == "}" else ","
                scanner.expect(",")
        words[scanner.position - 1] = ""
        scanner.ascend()
        return items

    def _statement(self) -> None:
        """Takes one statement."""
        scanner = self._scanner
        scanner.descend()
        self._skip_attributes()
        keyword = scanner.peek()
        if keyword == "{":
            self._open_scope()
            scanner.position += 1
            while not scanner.take("}"):
                self._statement()
            scanner.scopes.pop()
        elif keyword == "if":
            self._if()
        elif keyword in ("for", "while", "do"):
            self._loop()
        elif keyword in ("switch", "case", "default"):
            self._switch_or_label()
        elif keyword.startswith(PACK_MATRIX):
            scanner.position += 1
        elif keyword in ("return", "break", "continue", "discard"):
            self._jump()
        else:
            self._simple_statement()
        scanner.ascend()

    def _skip_attributes(self) -> None:
        """Takes any attributes of a statement, such as `[unroll]`."""
        while self._scanner.peek() == "[":
            self._scanner.skip_brackets()

    def _inner_statement(self) -> None:
        """Takes the statement of an `if` or a loop, which is a scope even without braces."""
        self._open_scope("inner")
        self._statement()
        self._scanner.scopes.pop()

    def _simple_statement(self) -> None:
        """Takes a declaration, an expression or nothing, with its semicolon."""
        scanner = self._scanner
        keyword = scanner.peek()
        is_modifier = keyword in MODIFIERS and scanner.peek(1).isidentifier()
        if is_modifier or keyword in _DECLARING or (scanner.peek(1) != "(" and self._reader.is_at_type()):
            first = len(scanner.found.initializers)
            list(scanner.declaration())
            self._initializers(first)
        elif not scanner.take(";"):
            self._reader.statement()
            scanner.expect(";")

    def _condition(self, end: str) -> None:
        """Takes a condition, and the token `end` after it."""
        self._code.convert(self._reader.expression(), BOOL, ())
        self._scanner.expect(end)

    def _if(self) -> None:
        """Takes an `if`, with all its `else if` and its `else`."""
        scanner = self._scanner
        while scanner.take("if"):
            scanner.expect("(")
            self._condition(")")
            self._inner_statement()
            if not scanner.take("else"):
                return
            self._skip_attributes()
        self._inner_statement()

    def _loop(self) -> None:
        """Takes a `for`, `while` or `do`."""
        scanner, outer = self._scanner, list(self._scanner.scopes)
        if is_do := scanner.take("do"):
            self._inner_statement()
        if scanner.take("while"):
            scanner.expect("(")
            self._condition(")")
        else:
            scanner.expect("for")
            scanner.expect("(")
            if self._has_loop_scopes:
                self._open_scope()
            self._simple_statement()
            if not scanner.take(";"):
                self._condition(";")
            if not scanner.take(")"):
                self._code.settle(self._reader.expression())
                scanner.expect(")")
        if is_do:
            scanner.expect(";")
        else:
            self._inner_statement()
        scanner.scopes = outer

    def _switch_or_label(self) -> None:
        """Takes a `switch` with its body, or a `case` or `default` up to its colon."""
        scanner, code = self._scanner, self._code
        if scanner.take("switch"):
            scanner.expect("(")
            value, outer = self._reader.expression(), self._selector
            scalar = INT if value.scalar.family == "float" or not value.scalar.bits else value.scalar
            self._selector = code.convert(value, scalar, ()).type
            code.hide_value(value, scalar)  # Slang misplaces a `break` when it folds a `switch`.
            scanner.expect(")")
            self._inner_statement()
            self._selector = outer
            return
        if not scanner.take("default"):
            scanner.expect("case")
            code.assign(self._reader.assignment(), self._selector)
        scanner.expect(":")

    def _jump(self) -> None:
        """Takes a `return`, `break`, `continue` or `discard`."""
        scanner, keyword = self._scanner, self._scanner.peek()
        scanner.position += 1
        if keyword == "discard":
            self._reader.change_outside()
        elif keyword == "return" and scanner.peek() != ";":
            self._code.assign(self._reader.expression(), self._result)
        scanner.expect(";")
