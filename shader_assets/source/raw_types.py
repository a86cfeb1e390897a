"""Finds the types that HLSL or Slang code loads from raw buffers or stores in them, as with `Load<Light>`.

A module has only words and offsets for those, so the source is the one place that says what the host has to
write. This reads preprocessed code without a compiler, and errs towards finding a type: of several with one
name it takes all, and a function counts as called if its name comes up.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, takewhile

from shader_assets.source import declarations, lexer
from shader_assets.source.calls import reachable, without_uncalled
from shader_assets.source.declarations import without_generics
from shader_assets.source.integers import value_of, with_qualified_names

Parts = list[tuple[str, str]]
"""The name and the type of each member of a struct. An alias, an enum or a base has one without a name."""

_MAY_TRANSFER = re.compile(r"\b(?:Load\w*\s*<|Store(?:Aligned)?\s*[<(])")
_PACK_MATRIX = re.compile(r"#\s*pragma\s+pack_matrix\s*\(\s*(\w+)\s*\)|\w*pragma_pack_matrix_(\w+)")
_ORDER = "__order_"
"""With `row_major` or `column_major` after it, the token that gives the next struct's default order."""
_MATRIX = re.compile(r"matrix|\w+[1-4]x[1-4]")
_NUMERIC = re.compile(
    r"(?!uint[1-4]?$)(?:bool|dword|half|double|(?:min1[026])?(?:float|u?int))(?:\d+_t)?(?:[1-4](?:x[1-4])?)?"
    r"|(?:vector|matrix)\b.*"
)
"""Matches a built-in type, but for the plain words that a raw buffer is made of."""
_NARROW = re.compile(r"\b(?:half|min16(float|int|uint))(?=[1-4]|\b)")
_NO_LAYOUT = {
    "public",
    "private",
    "internal",
    "const",
    "struct",
    "enum",
    "precise",
    "var",
    "let",
    "typedef",
    "typealias",
    "using",
}
_NO_MEMBER = {"static", "property", "associatedtype", "operator"}
_PLAIN_VALUE = re.compile(r"(?:\w+ (?:\[ [^\]]* \] )*\. )*([^\W\d]\w*)|(\w+) \( .* \)|\( (\w+) \) .+")
"""Matches `light . colour`, `half4 ( c )` or `( half4 ) c`, and gives the member's name or else the type."""
_STORE = "Store(?:Aligned)?"
_ARGUMENTS = r"< ([^;{}]*?) >"
_HEAP = "ResourceDescriptorHeap"
_TYPED_BUFFER = re.compile(
    r"( (?:static|typedef)(?: \w+)*?)? (?:\w*Structured|Constant|Texture)Buffer < ((?:[^<>;{}]|<[^<>]*>)*) >"
    r"(?=( \w+ (?:\[ [^;]*? \] )?[:;])?)"
)
"""Matches a buffer's type. It gives any `static` or `typedef`, the element, and a declaration's rest."""


def may_have_any(code: str) -> bool:
    """Returns whether source code may load or store a type in a raw buffer. It need not be preprocessed."""
    return "ByteAddressBuffer" in code and bool(_MAY_TRANSFER.search(code))


def may_have_any_for_dxil(code: str) -> bool:
    """Returns what `may_have_any` does, but also counts the descriptor heap."""
    return _HEAP in code or may_have_any(code)


def raw_types(
    code: str, matrices: str, has_16_bits: bool, entry: str | None = None, for_dxil: bool = False
) -> dict[str, Parts]:
    """Returns the types that preprocessed code keeps in raw buffers, and those inside them, by name.

    `struct Light { float3 at; float cone[N]; }` gives `{"Light": [("at", "float3"), ("cone", "float[2]")]}`.
    A built-in type has no parts. `matrices` is `row_major` or `column_major`, for a matrix that does not say,
    and `has_16_bits` whether `half` is narrower than `float`. With an `entry` point, only the functions that
    it may call count. `for_dxil` adds the elements of buffers that may come from the descriptor heap, which
    DXIL has no types for, and leaves out the structs and globals that those functions cannot reach.
    """
    if not (may_have_any_for_dxil if for_dxil else may_have_any)(code):
        return {}
    # An attribute such as `[patchconstantfunc("edges")]` names a function in quotes.
    roots = [*lexer.words(entry), *re.findall(r'"(\w+)"', code)] if entry else []
    code = _PACK_MATRIX.sub(lambda pragma: f" {_ORDER}{pragma[1] or pragma[2]} ", code)
    if for_dxil:
        code, roots = reachable(code, roots, _ORDER), []
    if has_16_bits:
        code = _NARROW.sub(lambda narrow: f"{narrow[1] or 'float'}16_t", code)
    further = list(_heap_elements(f" {code} ".replace(">>", "> >"))) if for_dxil and _HEAP in code else []
    return _Code(code, matrices, roots).transferred(further) if further or may_have_any(code) else {}


def _heap_elements(text: str) -> Iterator[str]:
    """Yields the element of each buffer that may come from the heap.

    That is any structured or constant buffer but a global with a register. `text` has a space between tokens.
    """
    for found in _TYPED_BUFFER.finditer(text):
        is_global = text.count("{", 0, found.start() + 1) == text.count("}", 0, found.start())
        if found[1] or not (is_global and found[3]):
            yield found[2]


class _Code:
    """The type declarations of some code, and its text with a space between tokens."""

    def __init__(self, code: str, order: str, roots: Sequence[str]) -> None:
        tokens: list[str] = []
        for token in declarations.code_tokens(code):
            if token.startswith(_ORDER):
                order = token.removeprefix(_ORDER)
            else:
                tokens += [_ORDER + order, token] if token in ("struct", "class") else [token]
        tokens = without_uncalled(tokens, roots) if roots else tokens
        self._text, self._order = f" {' '.join(tokens)} ".replace(">>", "> >"), order
        self._constants = declarations.members_in(t for t in tokens if not t.startswith(_ORDER)).constants
        self._constant_names = {path.rpartition(".")[2] for path in self._constants}
        self._types: dict[str, dict[str, Parts]] = {}
        """By plain name, and then by qualified name."""
        self._generics: list[tuple[str, str]] = []
        """The name and the body of each template or generic."""
        self._passed_whole: list[str] = []
        """The structs whose methods pass `this` to a function."""
        self._read(tokens, [""], order)

    def transferred(self, further: Iterable[str]) -> dict[str, Parts]:
        """Returns what `raw_types` does. `further` are other types to list, as the code spells them."""
        spelled, inferred = [*self._type_arguments(), *further], list(self._inferred_types())
        # A template's arguments and an array's length are in no declaration, so such a type is listed whole.
        whole = [text for text in spelled if _NUMERIC.fullmatch(text) or "<" in text or "[" in text]
        whole += [text for text in inferred if "<" in text and text.split()[0] in self._types]
        whole += filter(_NUMERIC.fullmatch, map(str.strip, self._stored_plainly()))
        texts = (" ".join(self._evaluated(i, [""]) for i in declarations.items_of(t.split())) for t in whole)
        found = {
            self._with_order(text, self._order): Parts()
            for text in map(_compact, texts)
            if text not in self._types
        }
        for word in (reached := sorted(lexer.words(" ".join([*spelled, *inferred])))):
            for path, parts in self._types.get(word, {}).items():
                found[path] = parts
                reached += sorted(lexer.words(" ".join(text for _, text in parts)).difference(reached))
        return dict(sorted(found.items()))

    def _carriers(self) -> list[str]:
        """Returns patterns for the raw buffers' methods, and for the generics that come to call those."""
        for name in (names := [r"(?:Load|Store)(?:Aligned)?"]):
            calling = (own for own, body in self._generics if re.search(rf" {name} [<(]", body))
            names += [own for own in dict.fromkeys(calling) if own not in names]
        return names

    def _type_arguments(self) -> Iterator[str]:
        """Yields what stands between `<` and `>` after each of the `_carriers`."""
        for name in self._carriers():
            yield from re.findall(rf" {name} {_ARGUMENTS} (?=[\w(;]|::)", self._text)

    def _inferred_types(self) -> Iterator[str]:
        """Yields the types of the values that calls pass without naming them, as in `Store(0, light)`."""
        for name in [_STORE, *self._carriers()[1:]]:
            for value in chain.from_iterable(self._calls(name)):
                yield from self._types_of(value, set())

    def _calls(self, name: str) -> Iterator[list[str]]:
        """Yields the arguments of each call to a function whose name matches the pattern `name`."""
        for call in re.finditer(rf" {name} (?=(\( [^;{{}}]*))", self._text):
            arguments = declarations.inside(next(declarations.items_of(call[1].split()), ""))
            yield " ".join(map(_without_commas, declarations.items_of(arguments))).split(" , ")

    def _stored_plainly(self) -> Iterator[str]:
        """Yields the type of each variable, member, constructor or cast that `Store` is given.

        Only those tell a built-in type for sure: `asuint(colour)` and `colour.x` lack the type of `colour`.
        """
        for arguments in self._calls(_STORE):
            if arguments[1:] and (plain := _PLAIN_VALUE.fullmatch(arguments[1])):
                yield from self._declared_types(plain[1], set()) if plain[1] else [plain[2] or plain[3]]

    def _types_of(self, expression: str, seen: set[str]) -> list[str]:
        """Returns the types that an expression may have: that of its last declared name, and a cast's."""
        items = list(declarations.items_of(expression.split()))
        found = [item for item in items[:1] if item[0] == "(" and items[1:] and items[1] not in ".?"]
        if items and items[0][0] == "(":
            items = [*declarations.items_of(declarations.inside(items[0])), *items[1:]]
        for name in (item for item in reversed(items) if item.isidentifier() and item not in seen):
            if declared := self._declared_types(name, seen | {name}):
                return found + declared
        return found

    def _declared_types(self, name: str, seen: set[str]) -> list[str]:
        """Returns the type of each variable, member and function of this name. A type gives itself."""
        if name == "this" or name in self._types:
            return self._passed_whole if name == "this" else [name]
        others = r"(?:\w+ (?:\[ [^;]*? \] )?(?:= (?:\{ [^;]*? \} |\w+ \( [^;]*? \) |[^;,]* ))?, )*"
        found = re.findall(
            rf" (?!return )(\w+(?: < [^;(){{}}]* >)?) (?:[*&] |\[ \w+ \] )?{others}{name} ", self._text
        )
        found += re.findall(rf" {name} (?:\( [^;{{]* \) ->|:) ([^;,=(){{]+)", self._text)
        for value in re.findall(rf" (?:let|var|auto) {name} = ([^;]*)", self._text):
            found += self._types_of(value, seen)
        return found

    def _read(self, tokens: Iterable[str], scopes: list[str], order: str) -> Parts:
        """Records the types that a file, namespace, struct or block declares, and returns its variables.

        `scopes` are those in which its names are looked up, from the inside out. `order` is its matrices'.
        """
        variables, last_type = Parts(), ""
        for items in declarations.statements(tokens):
            body = next((item for item in items if item[0] == "{"), "")
            head = list(takewhile(lambda item: item[0] != "{" and item != "=", without_generics(items)))
            words = [item for item in takewhile(lambda item: item != ":", head) if item.isidentifier()]
            if body and " this )" in body and not {"struct", "class", "extension"}.isdisjoint(words):
                self._passed_whole.append(words[-1])
            call = next((place for place, item in enumerate(head) if item[0] == "("), 0)
            if body and not call and not {"struct", "class", "enum", "namespace"}.isdisjoint(words):
                last_type = name = self._read_type(items, words, body, scopes)
            elif not {"typedef", "typealias", "using"}.isdisjoint(words):
                if "=" in items:  # `using Name = Type` is read as `Type Name`.
                    items = [*items[items.index("=") + 1 :], words[-1]]
                for name, text in self._declarators(items, scopes, order):
                    self._add(name, scopes, [("", text)])
                continue
            elif body and "=" not in without_generics(items):
                name = head[call - 1] if call else ""
                self._read(declarations.inside(body), scopes, order)
            else:
                if not call and _NO_MEMBER.isdisjoint(words):
                    has_type = not last_type or (len(words) > 1 and "," not in head[:2])
                    variables += self._declarators(items if has_type else [last_type, *items], scopes, order)
                continue
            if name.isidentifier() and items != without_generics(items) and _is_generic(items, name):
                self._generics.append((name, body))
        return variables

    def _read_type(self, items: list[str], words: list[str], body: str, scopes: list[str]) -> str:
        """Records a struct, enum or namespace, whose `words` come before any bases, and returns its name."""
        before, after = items[: items.index(body)], items[items.index(body) + 1 :]
        name = after[0] if after else "unnamed" if words[-1] in ("struct", "class", "enum") else words[-1]
        order = next((word.removeprefix(_ORDER) for word in words if word.startswith(_ORDER)), self._order)
        head = without_generics(before)
        parts = [("", _compact(" ".join(before[-before[::-1].index(":") :])))] if ":" in head else []
        if "enum" not in words:
            parts = [
                part for part in parts if not lexer.words(part[1]).isdisjoint(self._types)
            ]  # No interface.
            parts += self._read(declarations.inside(body), [f"{scopes[0]}{name}.", *scopes], order)
        if "namespace" not in words:
            self._add(name, scopes, parts)
        return name

    def _add(self, name: str, scopes: list[str], parts: Parts) -> None:
        """Records a type. Two of one name in different functions count as one, with the parts of both."""
        self._types.setdefault(name, {}).setdefault(scopes[0] + name, []).extend(parts)

    def _declarators(self, items: Sequence[str], scopes: list[str], order: str) -> Iterator[tuple[str, str]]:
        """Yields the name and type of each variable in a declaration such as `float a, b[2]`."""
        shared: list[str] = []
        for part in declarations.between_commas(items):
            part = list(takewhile(lambda item: item != "=", part))
            colon = part.index(":") if ":" in part else len(part)
            part, after = part[:colon], part[colon + 1 :]
            if "var" in part or "let" in part:  # Slang's `var name : Type`.
                part, after = [*after, part[-1]], []
            place = max((place for place, item in enumerate(part) if item.isidentifier()), default=0)
            kind = [item for item in part[:place] if item not in _NO_LAYOUT and _ORDER not in item]
            shared = shared or kind[len(list(takewhile(lambda item: item[0] == "[", kind))) :]
            width = [":", *after] if after and not after[0].isidentifier() else []
            text = " ".join(self._evaluated(item, scopes) for item in [*shared, *part[place + 1 :], *width])
            if part:
                yield part[place], self._with_order(_compact(text), order)

    def _evaluated(self, item: str, scopes: list[str]) -> str:
        """Returns a word or a pair of brackets from a type, with any constant expression as its value.

        If the value cannot be worked out, the constants in it are replaced by their definitions.
        """
        if item.isidentifier() and item not in self._constant_names:
            return item
        tokens = declarations.inside(item) if item[0] in "[(" else [item]
        value = value_of(with_qualified_names(tokens, scopes, self._constants), self._constants)
        for word in tokens if value is None and (item[0] in "[(" or item in self._constants) else ():
            for definition in re.findall(rf" const \w+ {re.escape(word)} = ([^;]*)", self._text):
                tokens += [
                    token
                    for token in ["=", *definition.split()]
                    if not token.isidentifier() or token not in tokens
                ]
        text = " ".join(tokens) if value is None else str(value)
        return f"[ {text} ]" if item[0] == "[" else text

    def _with_order(self, text: str, order: str) -> str:
        """Returns a type's text with `order` before it, if it is a matrix that states none."""
        words = [*lexer.words(text)]
        aliased = (parts for word in words for parts in self._types.get(word, {}).values())
        words += [word for parts in aliased for name, kind in parts if not name for word in lexer.words(kind)]
        return f"{order} {text}" if any(map(_MATRIX.fullmatch, words)) and "_major" not in text else text


def _without_commas(item: str) -> str:
    """Returns an item in which no comma inside brackets can be taken for one between arguments."""
    return item.replace(" , ", " ") if len(item) > 1 else item


def _is_generic(items: Sequence[str], name: str) -> bool:
    """Returns whether the declaration of the function or struct `name` has type parameters."""
    return "template" in items or "__generic" in items or f" {name} < " in f" {' '.join(items[:-1])} "


def _compact(text: str) -> str:
    """Returns a type's tokens with spaces only between words: `float [ 2 ]` gives `float[2]`."""
    return re.sub(r" ?([^\w ]) ?", r"\1", text)
