"""Writes one small table as pyarrow, DuckDB and Polars do, into this folder.

It needs those three packages. Each file's footer names the version that wrote it.
"""

import datetime
import decimal
import random
from pathlib import Path

import duckdb
import polars
import pyarrow as pa
import pyarrow.parquet as pq

FOLDER = Path(__file__).parent
ROWS = 300


def sample() -> pa.Table:
    draw = random.Random(0)

    def column(kind: pa.DataType, pool: list[object]) -> pa.Array:
        return pa.array(
            [draw.choice(pool) if draw.random() < 0.9 else None for _ in range(ROWS)], kind
        )

    def decimals(digits: int) -> list[object]:
        return [
            decimal.Decimal(f"{draw.randrange(1 - 10**digits, 10**digits)}e-2") for _ in range(20)
        ]

    noon = datetime.datetime(1969, 7, 20, 12)
    return pa.table(
        {
            "key": pa.array(range(10**10, 10**10 + ROWS)),
            "flag": column(pa.bool_(), [False, True]),
            "tiny": column(pa.int8(), [-128, -1, 0, 127]),
            "unsigned": column(pa.uint32(), [0, 1, 2**31, 2**32 - 1]),
            "long": column(pa.int64(), [-(2**63), 2**63 - 1, *range(200)]),
            "single": column(pa.float32(), [-0.0, 1.5, float("inf")]),
            "double": column(pa.float64(), [0.1, -1e300, float("nan")]),
            "price": column(pa.decimal128(9, 2), decimals(9)),
            "total": column(pa.decimal128(15, 2), decimals(15)),
            "huge": column(pa.decimal128(30, 2), decimals(30)),
            "day": column(pa.date32(), [noon.date(), datetime.date(2024, 2, 29)]),
            "moment": column(pa.timestamp("us"), [noon, noon.replace(year=2031)]),
            "word": column(pa.string(), ["", "north", "süd", "蜂"]),
            "line": pa.array([f"line {row} of the table" for row in range(ROWS)]),
            "bytes": column(pa.binary(), [b"", b"\0", b"\xff\xfe"]),
            "nothing": pa.nulls(ROWS, pa.int32()),
        }
    )


def main() -> None:
    table = sample()
    deltas = dict.fromkeys(
        ["key", "tiny", "unsigned", "long", "day", "moment"], "DELTA_BINARY_PACKED"
    )
    small_pages = {"row_group_size": 200, "data_page_size": 200, "write_batch_size": 50}
    of_pyarrow: dict[str, dict[str, object]] = {
        "default": {},
        "gzip-format-1": {"compression": "gzip", "version": "1.0", "write_page_checksum": True},
        "lz4-full-dictionary": {
            "compression": "lz4",
            "dictionary_pagesize_limit": 100,
            **small_pages,
        },
        "pages-2": {"data_page_version": "2.0", "store_decimal_as_integer": True, **small_pages},
        "zstd-deltas": {
            "compression": "zstd",
            "data_page_version": "2.0",
            "use_dictionary": False,
            "column_encoding": deltas,
        },
    }
    for name, options in of_pyarrow.items():
        pq.write_table(table, FOLDER / f"pyarrow-{name}.parquet", **options)
    duckdb.register("sample_table", table)
    for codec in ("snappy", "lz4", "zstd"):
        duckdb.sql(
            f"COPY (FROM sample_table) TO '{FOLDER}/duckdb-{codec}.parquet' (COMPRESSION {codec})"
        )
        frame = polars.DataFrame(table)
        frame.write_parquet(
            FOLDER / f"polars-{codec}.parquet", compression=codec, row_group_size=150
        )


if __name__ == "__main__":
    main()
