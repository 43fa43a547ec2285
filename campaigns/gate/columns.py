"""Reading thousands of rows as columns.

The database sends each column as one JSON array. Django's own decoding, a value at a time, costs more than the query.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import msgspec
from django.db import connection
from django.db.models import Aggregate, BooleanField, DateTimeField, F, Func, JSONField, Model, QuerySet, TextField
from django.db.models.functions import Cast

Column = Sequence[Any]

# SQLite has numbers for booleans, which only a lax decoder takes.
_DECODERS: dict[type, msgspec.json.Decoder[Any]] = {
    BooleanField: msgspec.json.Decoder(list[bool | None], strict=False),
    DateTimeField: msgspec.json.Decoder(list[datetime | None]),
}
_PLAIN = msgspec.json.Decoder(list)


def read(rows: QuerySet[Any], names: Sequence[str]) -> dict[str, Column]:
    """In one query, and in no set order. A name may lead through relations. Never change a document in place."""
    kinds = {name: _kind(rows.model, name) for name in names}
    arrays = rows.aggregate(**{f"all_{name}": _array(name, kind) for name, kind in kinds.items()})
    return {name: _decode(arrays[f"all_{name}"] or "[]", kind) for name, kind in kinds.items()}


def _kind(model: type[Model], name: str) -> type:
    *relations, last = name.split("__")
    for relation in relations:
        model = model._meta.get_field(relation).related_model  # type: ignore[assignment]
    return type(model._meta.pk if last == "pk" else model._meta.get_field(last))


def _array(name: str, kind: type) -> Aggregate:
    value: F | Func = Cast(name, TextField()) if kind is JSONField else F(name)
    if connection.vendor == "postgresql":
        return Aggregate(value, template="json_agg(%(expressions)s)::text", output_field=TextField())
    if kind is DateTimeField:  # SQLite holds UTC, and does not say so
        value = Func(value, template="%(expressions)s || 'Z'")
    return Aggregate(value, function="json_group_array", output_field=TextField())


def _decode(array: str, kind: type) -> Column:
    column: Column = _DECODERS.get(kind, _PLAIN).decode(array)
    return _documents(column) if kind is JSONField else column


def _documents(texts: Column) -> Column:
    """Most rows repeat another's, and then share it."""
    distinct = list(set(texts))
    decoded = msgspec.json.decode(f"[{','.join([text or 'null' for text in distinct])}]")
    return list(map(dict(zip(distinct, decoded, strict=True)).__getitem__, texts))
