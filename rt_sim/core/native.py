"""How records, tables and bundles look to numba. Each is a pointer, so passing one is free."""

import hashlib
import operator
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, imputils
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_global
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_builtin,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    unbox,
)

HEADER_WORDS = 2
"""A bundle points at a header, which has for each member its address and its length."""

_BYTE, _WORD = ir.IntType(8), ir.IntType(64)


def number_type(dtype: np.dtype[Any]) -> Any:
    return numba.from_dtype(dtype)


def tuple_type(parts: list[Any]) -> Any:
    return types.BaseTuple.from_types(parts)


class _Pointer(types.Type):  # type: ignore[misc]
    """The name carries a digest of the layout, so that code compiled for another is not used."""

    def __init__(self, name: str, layout: Any):
        super().__init__(f"{name}_{hashlib.sha256(str(layout).encode()).hexdigest()[:8]}")


class RecordType(_Pointer):
    def __init__(self, name: str, fields: list[tuple[str, Any, int]], size: int):
        self.members = {field: (kind, offset) for field, kind, offset in fields}
        self.size = size
        super().__init__(name, (fields, size))


class BundleType(_Pointer):
    def __init__(self, name: str, members: list[tuple[str, Any]], is_fixed: bool):
        self.is_fixed = is_fixed
        self.members = {member: (kind, i) for i, (member, kind) in enumerate(members)}
        super().__init__(name, (members, is_fixed))


class TableType(types.Type):  # type: ignore[misc]
    def __init__(self, row: Any, stride: int):
        self.row, self.stride = row, stride
        super().__init__(f"Table[{row}]")


register_model(RecordType)(models.OpaqueModel)
register_model(BundleType)(models.OpaqueModel)


@register_model(TableType)
class _TableModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any):
        super().__init__(manager, kind, [("start", types.voidptr), ("count", types.int64)])


def _address_of(c: Any, value: Any) -> Any:
    number = c.pyapi.object_getattr_string(value, "_address")
    pointer = c.pyapi.long_as_voidptr(number)
    c.pyapi.decref(number)
    return pointer


@unbox(_Pointer)
def _unbox_pointer(kind: Any, value: Any, c: Any) -> Any:
    return NativeValue(_address_of(c, value))


@unbox(TableType)
def _unbox_table(kind: Any, value: Any, c: Any) -> Any:
    length = c.pyapi.call_method(value, "__len__")
    count = c.pyapi.long_as_longlong(length)
    c.pyapi.decref(length)
    return NativeValue(cgutils.make_anonymous_struct(c.builder, [_address_of(c, value), count]))


def _load(context: Any, builder: Any, kind: Any, pointer: Any) -> Any:
    if isinstance(kind, RecordType):
        return pointer
    typed = builder.bitcast(pointer, context.get_data_type(kind).as_pointer())
    return context.unpack_value(builder, kind, typed)


def _store(context: Any, builder: Any, kind: Any, pointer: Any, source: Any, value: Any) -> None:
    value = context.cast(builder, value, source, kind)
    if isinstance(kind, RecordType):
        cgutils.raw_memmove(builder, pointer, value, _WORD(kind.size), 1)
    else:
        typed = builder.bitcast(pointer, context.get_data_type(kind).as_pointer())
        context.pack_value(builder, kind, value, typed)


def _offset(builder: Any, pointer: Any, count: Any) -> Any:
    return builder.gep(builder.bitcast(pointer, _BYTE.as_pointer()), [count], inbounds=True)


@infer_getattr
class _Members(AttributeTemplate):  # type: ignore[misc]
    key = _Pointer

    def generic_resolve(self, kind: Any, name: str) -> Any:
        return kind.members.get(name, [None])[0]


@lower_getattr_generic(RecordType)
def _get_field(context: Any, builder: Any, kind: Any, record: Any, name: str) -> Any:
    member, offset = kind.members[name]
    return _load(context, builder, member, _offset(builder, record, _WORD(offset)))


@lower_setattr_generic(RecordType)
def _set_field(context: Any, builder: Any, signature: Any, values: Any, name: str) -> None:
    member, offset = signature.args[0].members[name]
    pointer = _offset(builder, values[0], _WORD(offset))
    _store(context, builder, member, pointer, signature.args[1], values[1])


@lower_getattr_generic(BundleType)
def _get_member(context: Any, builder: Any, kind: Any, header: Any, name: str) -> Any:
    member, index = kind.members[name]

    def word(number: int, of: Any) -> Any:
        pointer = _offset(builder, header, _WORD(8 * (HEADER_WORDS * index + number)))
        value = builder.load(builder.bitcast(pointer, of.as_pointer()))
        if kind.is_fixed:  # LLVM then need not read the header again after each store.
            value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value

    start = word(0, _BYTE.as_pointer())
    if isinstance(member, _Pointer):
        return start
    return cgutils.make_anonymous_struct(builder, [start, word(1, _WORD)])


def _is_row_access(args: Any) -> bool:
    return isinstance(args[0], TableType) and isinstance(args[1], types.Integer)


@infer_global(operator.getitem)
class _GetRow(AbstractTemplate):  # type: ignore[misc]
    def generic(self, args: Any, kws: Any) -> Any:
        return args[0].row(args[0], types.int64) if _is_row_access(args) else None


@infer_global(operator.setitem)
class _SetRow(AbstractTemplate):  # type: ignore[misc]
    def generic(self, args: Any, kws: Any) -> Any:
        return types.none(args[0], types.int64, args[0].row) if _is_row_access(args) else None


@infer_global(len)
class _Count(AbstractTemplate):  # type: ignore[misc]
    def generic(self, args: Any, kws: Any) -> Any:
        return types.int64(*args) if isinstance(args[0], TableType) else None


def _row_pointer(builder: Any, kind: Any, table: Any, index: Any) -> Any:
    start = builder.extract_value(table, 0)
    return _offset(builder, start, builder.mul(index, _WORD(kind.stride)))


@lower_builtin(operator.getitem, TableType, types.Integer)
def _get_row(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = signature.args[0]
    return _load(context, builder, kind.row, _row_pointer(builder, kind, *values))


@lower_builtin(operator.setitem, TableType, types.Integer, types.Any)
def _set_row(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = signature.args[0]
    pointer = _row_pointer(builder, kind, *values[:2])
    _store(context, builder, kind.row, pointer, signature.args[2], values[2])
    return context.get_dummy_value()


@lower_builtin(len, TableType)
def _count(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    count = builder.extract_value(values[0], 1)
    return imputils.impl_ret_untracked(context, builder, signature.return_type, count)
