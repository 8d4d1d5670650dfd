"""Expressions over logged quantities, such as `norm(truth.probe.position) < '2 km'`.

The text is parsed with `ast` and never run: only the forms below become terms. Problems are
raised as ValueError, with a message for the user.
"""

from __future__ import annotations

import ast
import dataclasses
import functools
import inspect
import keyword
import math
import re
import warnings
from collections.abc import Callable, Mapping
from typing import Any, Protocol

import numpy as np

from rt_sim.scenario import terms
from rt_sim.scenario.terms import FUNCTIONS, PLAIN, Term
from rt_sim.scenario.text import did_you_mean
from rt_sim.scenario.unit_names import Measure, measure_of
from rt_sim.scenario.units import shown, to_si, unit_in

_LONGEST = 2000
_DEEPEST = 60
_TYPOGRAPHY = str.maketrans(
    {"‘": "'", "’": "'", "“": '"', "”": '"', "−": "-", "–": "-", "×": "*", "≤": "<=", "≥": ">="}
)
_ARITHMETIC: dict[type, Callable[[Term, Term], Term]] = {
    ast.Add: terms.add,
    ast.Sub: terms.subtract,
    ast.Mult: terms.multiply,
    ast.Div: terms.divide,
}
_RELATIONS = {
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}
_ALLOWED = (
    *(ast.Name, ast.Attribute, ast.Subscript, ast.Slice, ast.Constant, ast.List, ast.Load),
    *(ast.Call, ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare),
    *(ast.Pow, ast.USub, ast.UAdd, ast.Not, ast.And, ast.Or, *_ARITHMETIC, *_RELATIONS),
)
PART_NAMES: dict[tuple[int, ...], str] = {(3,): "xyz", (4,): "wxyz"}


class Columns(Protocol):
    """What an expression must know of a table."""

    @property
    def dtype(self) -> np.dtype[Any]: ...

    @property
    def units(self) -> Mapping[str, str]: ...


class UnknownName(ValueError):
    """A quantity that is not logged. `root` is the first part of its name."""

    def __init__(self, message: str, root: str):
        super().__init__(message)
        self.root = root


def parse(text: str) -> ast.expr:
    """The syntax tree, once all that needs no knowledge of the log has been checked."""
    if len(text) > _LONGEST:
        raise ValueError(f"an expression has at most {_LONGEST} characters")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(" ".join(text.translate(_TYPOGRAPHY).split()), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        has_unit = re.search(r"(?<![\w.'\"])[\d.]+ ?(?!and|or)[a-zµ°%]", text)
        cure = "; a number with a unit goes in quotes, as '2 km'" if has_unit else ""
        reason = getattr(error, "msg", "it is too deep")
        raise ValueError(f"cannot read {shown(text)}: {reason}{cure}") from None
    _refuse_other_forms(tree, tree, 0)
    return tree


def compile_expression(text: str, tables: Mapping[str, Columns]) -> Term:
    """The term that the text means, over tables known by their paths in the log."""
    return _Compiler(tables).term(parse(text))


def quantity(text: str) -> tuple[float, str]:
    """A number with any unit: its value in SI, and the unit as it was written."""
    return to_si(text, None), unit_in(text)


def _refuse_other_forms(node: ast.AST, within: ast.expr, depth: int) -> None:
    within = node if isinstance(node, ast.expr) else within
    if depth > _DEEPEST:
        raise ValueError(f"an expression is at most {_DEEPEST} operations deep")
    if not isinstance(node, _ALLOWED):
        cure = {ast.BitXor: "; a power is **", ast.Tuple: "; a vector is [1, 2, 3]"}.get(type(node))
        raise ValueError(f"{shown(ast.unparse(within))} cannot be in an expression{cure or ''}")
    if isinstance(node, ast.Call) and (name := ast.unparse(node.func)) not in FUNCTIONS:
        raise ValueError(f"there is no function {shown(name)}; {did_you_mean(name, FUNCTIONS)}")
    for child in ast.iter_child_nodes(node):
        _refuse_other_forms(child, within, depth + 1)


def _dotted(node: ast.expr) -> list[str] | None:
    """The parts of `truth["my-probe"].mass`; None if the node is not such a name."""
    match node:
        case ast.Name(id=name):
            return [name]
        case (
            ast.Attribute(value=stem, attr=last)
            | ast.Subscript(value=stem, slice=ast.Constant(value=str() as last))
        ):
            parts = _dotted(stem)
            return parts and [*parts, *last.split(".")]
    return None


def _spelt(parts: tuple[str, ...]) -> str:
    plain = [part.isidentifier() and not keyword.iskeyword(part) for part in parts]
    steps = [f".{part}" if ok else f"['{part}']" for part, ok in zip(parts, plain, strict=True)]
    return "".join(steps).removeprefix(".")


def _number(node: ast.expr | None, kind: type | tuple[type, ...]) -> Any:
    """A number that is written out, where a computed one would hide the shape or dimension."""
    match node:
        case None:
            return None
        case ast.UnaryOp(op=ast.USub(), operand=inner):
            return -_number(inner, kind)
        case ast.Constant(value=int() | float() as value):
            if isinstance(value, kind) and abs(value) < 1e3:
                return value
    raise ValueError(f"expected a small {'whole ' * (kind is int)}number, written out")


def _named_part(term: Term, name: str) -> Term:
    names = list(PART_NAMES.get(term.shape, ""))
    if name not in names:
        choices = f"; choose from {', '.join(names)}" if names else ""
        raise ValueError(f"there is no part {shown(name)} in {terms.described(term)}{choices}")
    return terms.pick(term, names.index(name))


class _Placed(ValueError):
    """A message that already says where in the expression the problem lies."""


class _Compiler:
    def __init__(self, tables: Mapping[str, Columns]):
        self._tables = tables
        self._columns = {
            (*path.split("/"), *column.split(".")): (path, column)
            for path, table in tables.items()
            for column in table.dtype.names or ()
        }

    def term(self, node: ast.expr) -> Term:
        try:
            return self._term(node)
        except (_Placed, UnknownName):
            raise
        except ValueError as error:
            raise _Placed(f"in {shown(ast.unparse(node))}: {error}") from None

    def _term(self, node: ast.expr) -> Term:
        if parts := _dotted(node):
            return self._named(tuple(parts))
        match node:
            case ast.Constant(value=bool() as value):
                return terms.constant(float(value), PLAIN, logical=True)
            case ast.Constant(value=int() | float() as value):
                return terms.constant(to_si(value, None))
            case ast.Constant(value=str() as text):
                number, unit = quantity(text)
                return terms.constant(number, measure_of(unit) if unit else None)
            case ast.List(elts=items):
                return terms.vector(*map(self.term, items))
            case ast.Attribute(value=whole, attr=name):
                return _named_part(self.term(whole), name)
            case ast.Subscript(value=whole, slice=ast.Slice(lower=low, upper=high, step=None)):
                return terms.pick(self.term(whole), slice(_number(low, int), _number(high, int)))
            case ast.Subscript(value=whole, slice=index):
                return terms.pick(self.term(whole), _number(index, int))
            case ast.UnaryOp(op=sign, operand=inner):
                change = {ast.USub: terms.negate, ast.Not: terms.logical_not}.get(type(sign))
                return change(self.term(inner)) if change else self.term(inner)
            case ast.BinOp(left=base, op=ast.Pow(), right=exponent):
                return terms.power(self.term(base), _number(exponent, (int, float)))
            case ast.BinOp(left=left, op=sign, right=right):
                return _ARITHMETIC[type(sign)](self.term(left), self.term(right))
            case ast.BoolOp(op=word, values=sides):
                join = terms.logical_and if isinstance(word, ast.And) else terms.logical_or
                return functools.reduce(join, map(self.term, sides))
            case ast.Compare(left=first, ops=signs, comparators=others):
                chain = [self.term(side) for side in (first, *others)]
                links = zip((_RELATIONS[type(s)] for s in signs), chain, chain[1:], strict=False)
                return functools.reduce(terms.logical_and, (terms.compare(*x) for x in links))
            case ast.Call(func=ast.Name(id=name), args=arguments):
                return self._call(name, [self.term(argument) for argument in arguments])
        raise ValueError("this cannot be in an expression")

    def _call(self, name: str, arguments: list[Term]) -> Term:
        signature = inspect.signature(FUNCTIONS[name])
        try:
            signature.bind(*arguments)
        except TypeError:
            raise ValueError(f"write it as {name}({', '.join(signature.parameters)})") from None
        return FUNCTIONS[name](*arguments)

    def _named(self, parts: tuple[str, ...]) -> Term:
        if parts == ("t",):
            return Term(lambda instants: instants.t, (), measure_of("s"))
        if parts == ("pi",):
            return terms.constant(math.pi)
        if parts in (("true",), ("false",)):
            return terms.constant(float(parts == ("true",)), PLAIN, logical=True)
        if parts in self._columns:
            return self._column(*self._columns[parts])
        if parts[:-1] in self._columns:
            return _named_part(self._named(parts[:-1]), parts[-1])
        raise self._unknown(parts)

    def _column(self, path: str, name: str) -> Term:
        table = self._tables[path]
        kind = table.dtype[name]
        if kind.base.kind not in "biuf":
            raise ValueError("this column does not hold numbers")
        try:
            measure = measure_of(table.units.get(name, ""))
        except ValueError:  # Flight software may state any unit, such as dB.
            measure = PLAIN
        term = Term(
            lambda instants: np.multiply(instants.column(path, name), measure.size, dtype=float),
            kind.shape,
            Measure(1.0, measure.powers),
        )
        return dataclasses.replace(term, logical=kind.base.kind == "b", tables=frozenset([path]))

    def _unknown(self, parts: tuple[str, ...]) -> UnknownName:
        """Find the first part that is wrong, and offer what could stand there."""
        known = len(parts)
        while known and not any(name[:known] == parts[:known] for name in self._columns):
            known -= 1
        stem = parts[:known]
        choices = {n[known]: None for n in self._columns if n[:known] == stem and n[known:]}
        near = did_you_mean(parts[known], choices, otherwise="") if parts[known:] else ""
        if near:
            hint = f'did you mean "{_spelt((*stem, near.split(chr(34))[1], *parts[known + 1 :]))}"?'
        else:
            hint = f"choose from {', '.join(_spelt((*stem, c)) for c in choices) or 'nothing'}"
        return UnknownName(f'"{_spelt(parts)}" is not a logged quantity; {hint}', parts[0])
