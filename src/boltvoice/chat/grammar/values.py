"""GBNF for the values that a JSON Schema allows, in the notation and key order that a prompt uses."""

import json
from collections.abc import Collection
from typing import NamedTuple

from boltvoice.chat.dialect import Segment
from boltvoice.chat.grammar.gbnf import Rules
from boltvoice.chat.grammar.numbers import numbers
from boltvoice.chat.messages import Schema
from boltvoice.chat.notation import Notation
from boltvoice.chat.schema import Resolver, Shape
from boltvoice.errors import InputError

_ANY_TYPE = ("string", "number", "boolean", "null", "array", "object")
_JSON_SPECIAL = r"\x01-\x1f\x22\x5c"
_HEX = "[0-9a-fA-F]"
_JSON_ESCAPE = (
    rf'"\\" (["\\/bfnrt] | "u" ([0-9a-cefA-CEF] {_HEX} | [dD] [0-7]) {_HEX}{{2}}'
    rf' | "u" [dD] [89abAB] {_HEX}{{2}} "\\u" [dD] [c-fC-F] {_HEX}{{2}})'
)
_DATE = '[0-9]{4} "-" ("0" [1-9] | "1" [0-2]) "-" ("0" [1-9] | [12] [0-9] | "3" [01])'
_CLOCK = '([01] [0-9] | "2" [0-3]) ":" [0-5] [0-9]'
_TIME = f'{_CLOCK} ":" [0-5] [0-9] ("." [0-9]{{1,6}})? ("Z" | [-+] {_CLOCK})?'
_FORMATS = {
    "date": _DATE,
    "time": _TIME,
    "date-time": f'{_DATE} "T" {_TIME}',
    "uuid": f'{_HEX}{{8}} ("-" {_HEX}{{4}}){{3}} "-" {_HEX}{{12}}',
}
_KEY_CHARACTER = r"[-a-zA-Z0-9_.\u00c0-\u167f\u3041-\ud7a3]"
_BARE_KEY = f'{_KEY_CHARACTER} (" "? {_KEY_CHARACTER})*'
_MAX_REPEAT = 1000  # llama.cpp refuses a grammar that counts much further.


class _Member(NamedTuple):
    name: str
    schema: object
    required: bool


def forced_start(schema: Schema, notation: Notation) -> tuple[Segment, ...]:
    """Return how every object of this schema begins, up to a token boundary before its first value."""
    return _forced_start(Resolver(schema), notation)


def takes_nothing(schema: Schema) -> bool:
    """Return whether `{}` is the only object that the grammar of this schema allows."""
    resolver = Resolver(schema)
    return all(_is_closed(shape) and not shape.get("required") for shape in resolver.shapes(schema))


class ValueGrammar:
    """Adds the rules of one schema. Strings never hold any of `markers`, each of which begins with "<".

    With `spaced`, JSON may be laid out freely. Otherwise it is written exactly as `notation` writes it.
    """

    def __init__(
        self,
        rules: Rules,
        schema: Schema,
        notation: Notation,
        markers: Collection[str],
        *,
        spaced: bool = False,
    ) -> None:
        self._rules = rules
        self._resolver = Resolver(schema)
        self._notation = notation
        # A marker with a quote in it cannot stand in a JSON string, where that quote would be escaped.
        self._markers = [marker for marker in markers if not (notation.escapes and '"' in marker)]
        self._gap = rules.rule(r'"" | " " | "\n" [ \t]{0,24}') if spaced else ""
        self._comma = f'"," {self._gap}' if spaced else rules.exactly(notation.comma)
        self._after_key = '" "?' if spaced else rules.exactly(notation.after_key)
        self._quote = rules.exactly(notation.quote)
        self._names: dict[str, str] = {}
        self._undefined: list[tuple[str, object]] = []

    def whole(self) -> str:
        return self._completed(self._value(self._resolver.root))

    def after_forced_start(self) -> str:
        """Return the rest of an object that began with `forced_start`."""
        if not _forced_start(self._resolver, self._notation):
            return self.whole()
        (shape,) = self._resolver.shapes(self._resolver.root)
        members = _members(shape, self._resolver, self._notation)
        first = self._resolver.shapes(members[0].schema)
        if _all_strings(first):
            value = self._rules.either(self._string_after_quote(option) for option in first)
        else:
            value = f"{self._after_key} {self._value(members[0].schema)}"
        return self._completed(f'{value} {self._followers(members)[0]} "}}"')

    def _value(self, schema: object) -> str:
        """Return a rule for `schema`.

        It is defined later, so that a recursive schema gives a recursive rule.
        """
        key = json.dumps(schema, default=repr)
        if key not in self._names:
            self._names[key] = self._rules.reserve()
            self._undefined.append((self._names[key], schema))
        return self._names[key]

    def _completed(self, expression: str) -> str:
        while self._undefined:
            name, schema = self._undefined.pop()
            options = [option for shape in self._resolver.shapes(schema) for option in self._options(shape)]
            if not options:
                raise InputError(f"No value fits the schema {schema!r:.200}. Loosen or remove it.")
            self._rules.define(name, " | ".join(options))
        return expression

    def _options(self, shape: Shape) -> list[str]:
        match shape.get("type"):
            case "string":
                return [f"{self._quote} {self._string_after_quote(shape)}"]
            case _ if "enum" in shape:
                return [self._rules.exactly(*self._notation.write(value)) for value in shape["enum"]]
            case "integer" | "number":
                return numbers(shape)
            case "boolean":
                return ['"true"', '"false"']
            case "null":
                return ['"null"']
            case "array":
                return [f'"[" {self._gap} {self._items(shape)} {self._gap} "]"']
            case "object":
                return [f'"{{" {self._gap} {self._properties(shape)} {self._gap} "}}"']
            case _:
                return [self._value(shape | {"type": _ANY_TYPE})]

    def _string_after_quote(self, shape: Shape) -> str:
        rules = self._rules
        if "enum" in shape:
            return rules.either(
                rules.exactly(*list(self._notation.write(text))[1:]) for text in shape["enum"]
            )
        special, escape = (_JSON_SPECIAL, rules.rule(_JSON_ESCAPE)) if self._notation.escapes else ("", "")
        if shape.get("format") in _FORMATS:
            text = _FORMATS[shape["format"]]
        elif (count := _repeat(shape.get("minLength", 0), shape.get("maxLength"))) != "{0,}":
            text = rules.either(filter(None, [rf"[^\x00<{special}]", escape])) + count
        else:
            text = rules.text_without(self._markers, special=special, escape=escape)
        return f"{text} {self._quote}"

    def _items(self, shape: Shape) -> str:
        """A tuple has further items only if the schema says what they are."""
        fewest, most = shape.get("minItems", 0), shape.get("maxItems")
        leading = shape.get("prefixItems", ())[: None if most is None else int(most)]
        further, room = shape.get("items", not leading), None if most is None else most - len(leading)
        items = ""
        if room != 0 and self._resolver.shapes(further):
            if not leading:
                return self._list_of(self._value(further), fewest, most)
            items = self._rules.rule(f"{self._comma} {self._value(further)}")
            items += _repeat(fewest - len(leading), room)
        for place, item in reversed(list(enumerate(leading))):
            items = self._rules.rule(f"{self._comma if place else ''} {self._value(item)} {items}")
            items += "" if place < fewest else "?"
        return items

    def _list_of(self, item: str, fewest: int = 0, most: int | None = None) -> str:
        more = self._rules.rule(f"{self._comma} {item}") + _repeat(fewest - 1, most and most - 1)
        return f"({item} {more if most != 1 else ''})" + ("" if fewest else "?")

    def _properties(self, shape: Shape) -> str:
        members = _members(shape, self._resolver, self._notation)
        if not members:
            extra = shape.get("additionalProperties", True)
            if _is_closed(shape) or not self._resolver.shapes(extra):
                return ""
            key = f'{self._value({"type": "string"})} ":"' if self._notation.escapes else _BARE_KEY
            value = self._value(extra)
            return self._list_of(self._rules.rule(f"{key} {self._after_key} {value}"))
        options = []
        for member, followers in zip(members, self._followers(members), strict=True):
            options.append(f"{self._member(member)} {followers}")
            if member.required:
                return self._rules.either(options)
        return self._rules.either([*options, '""'])

    def _followers(self, members: list[_Member]) -> list[str]:
        """For each member, a rule for the members that come after it."""
        followers = ['""']
        for member in reversed(members[1:]):
            optional = "" if member.required else "?"
            followers.append(
                self._rules.rule(f"({self._comma} {self._member(member)}){optional} {followers[-1]}")
            )
        return followers[::-1]

    def _member(self, member: _Member) -> str:
        key = self._rules.exactly(*self._notation.key(member.name))
        return f"{key} {self._after_key} {self._value(member.schema)}"


def _forced_start(resolver: Resolver, notation: Notation) -> tuple[Segment, ...]:
    shapes = resolver.shapes(resolver.root)
    members = _members(shapes[0], resolver, notation) if len(shapes) == 1 else []
    if not members or not members[0].required:
        return ()
    start = ("{", *notation.key(members[0].name))
    return (
        (*start, notation.after_key, notation.quote)
        if _all_strings(resolver.shapes(members[0].schema))
        else start
    )


def _members(shape: Shape, resolver: Resolver, notation: Notation) -> list[_Member]:
    required = dict.fromkeys(shape.get("required", ()))
    schemas = {name: part for name, part in shape.get("properties", {}).items() if resolver.shapes(part)}
    schemas |= {name: shape.get("additionalProperties", True) for name in required if name not in schemas}
    return [_Member(name, schemas[name], name in required) for name in notation.order(schemas)]


def _is_closed(shape: Shape) -> bool:
    """Return whether an object lists no properties and takes no others."""
    return (
        not shape.get("properties") and shape.get("additionalProperties", "properties" not in shape) is False
    )


def _all_strings(shapes: list[Shape]) -> bool:
    return {shape.get("type") for shape in shapes} == {"string"}


def _repeat(fewest: float, most: float | None) -> str:
    fewest = int(max(0, min(fewest, _MAX_REPEAT)))
    return f"{{{fewest},{'' if most is None or most > _MAX_REPEAT else int(max(fewest, most))}}}"
