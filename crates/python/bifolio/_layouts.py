"""Rows without views and runs, for engines that can't filter, cast or import those."""

from collections.abc import Iterator

import pyarrow as pa

from bifolio._native import plain


def plain_schema(schema: pa.Schema) -> pa.Schema:
    return plain(pa.RecordBatchReader.from_batches(schema, [])).schema


def plain_tables(reader: pa.RecordBatchReader) -> Iterator[pa.Table]:
    """Each batch as a table."""
    is_plain = plain_schema(reader.schema) == reader.schema
    for batch in reader:
        table = pa.Table.from_batches([batch])
        yield table if is_plain else plain(table.to_reader())
