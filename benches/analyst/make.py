#!/usr/bin/env python3
"""Writes an analyst's tables as Parquet, each in the way of the tool that it would come from.

ROWS is the size of trips, events and quotes. There are ROWS/2 orders, ROWS/4 trades, and ROWS/50
customers and docs. The data depend on ROWS alone, not on the number of cores.

trips           taxi rides, with timestamps in America/New_York
events          a hive-partitioned log with JSON, lists and structs, and 1% of its rows sent twice
orders          as Spark writes them: INT96 timestamps, decimals, part-*.snappy.parquet, _SUCCESS
customers       with pandas's types: categories, nanoseconds and nullable integers
trades, quotes  nanosecond ticks in UTC
docs            64-dimensional float32 embeddings
"""

import argparse
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.random import Generator

# One of NumPy's or of Arrow's.
Array = Any

SEED = 7
CHUNK, DAYS, DIM = 1_000_000, 56, 64
SEC = 1_000_000
DAY = 86_400 * SEC
# A Monday. The days from it hold America's and Europe's changes to summer time.
START = np.datetime64("2024-02-12", "us").astype("int64")
SYMBOLS = [
    "AAPL",
    "MSFT",
    "NVDA",
    "AMZN",
    "GOOG",
    "META",
    "TSLA",
    "AVGO",
    "JPM",
    "V",
    "XOM",
    "UNH",
    "COST",
    "NFLX",
    "AMD",
    "INTC",
]
COUNTRIES = ["US", "DE", "GB", "FR", "IN", "BR", "JP", "NO", "CA", "AU"]
AGENTS = [
    f"Mozilla/5.0 ({system}) AppleWebKit/537.36 {browser}/{version}.0.{build}"
    for system in (
        "Windows NT 10.0; Win64; x64",
        "Macintosh; Intel Mac OS X 14_3",
        "Linux; Android 14",
        "iPhone; CPU iPhone OS 17_3",
    )
    for browser in ("Chrome", "Firefox", "Safari", "Edg")
    for version in range(115, 125)
    for build in range(5)
]


@dataclass
class Part:
    """One file of a table."""

    folder: Path
    # The ROWS of the command line.
    scale: int
    number: int
    first: int
    rows: int

    def ids(self) -> Array:
        return np.arange(self.first, self.first + self.rows)

    def file(self, name: str) -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path


def pick(rng: Generator, values: list[str], n: int, p: list[float] | None = None) -> Array:
    return pa.array(values).take(rng.choice(len(values), n, p=p))


def skewed(rng: Generator, high: float, n: int, power: float = 2) -> Array:
    return (rng.random(n) ** power * high).astype("int64")


def join(*parts: str | Array) -> Array:
    text = [
        p
        if isinstance(p, str)
        else pc.cast(pa.array(p) if isinstance(p, np.ndarray) else p, pa.string())
        for p in parts
    ]
    return pc.binary_join_element_wise(*text, "")


def cents(values: Array, precision: int) -> Array:
    words = np.stack([values, values >> 63], axis=1).astype("int64")
    return pa.Array.from_buffers(
        pa.decimal128(precision, 2), len(values), [None, pa.py_buffer(words)]
    )


def offsets(lengths: Array) -> Array:
    return np.concatenate([[0], np.cumsum(lengths)]).astype("int32")


def people(rows: int) -> int:
    return max(rows // 50, 10)


def trips(rng: Generator, part: Part) -> None:
    rows, first, n = part.scale, part.first, part.rows
    zone = pa.timestamp("us", "America/New_York")
    pickup = (
        START
        + np.sort(
            rng.integers(first * DAYS * 86_400 // rows, (first + n) * DAYS * 86_400 // rows + 1, n)
        )
        * SEC
    )
    miles = np.round(rng.lognormal(0.7, 0.8, n), 2)
    fare = np.round(3 + miles * 2.8 + rng.gamma(2, 1, n), 2)
    payment = rng.choice(4, n, p=[0.7, 0.25, 0.03, 0.02])
    tip = np.round(np.where(payment == 0, fare * rng.beta(4, 16, n), 0), 2)
    table = pa.table(
        {
            "trip_id": part.ids(),
            "VendorID": rng.integers(1, 3, n, dtype="int32"),
            "pickup_at": pa.array(pickup, zone),
            "dropoff_at": pa.array(
                pickup + (60 + miles * rng.uniform(120, 400, n)).astype("int64") * SEC, zone
            ),
            "passenger_count": pa.array(1 + skewed(rng, 6, n, 3), mask=rng.random(n) < 0.03),
            "trip_distance": miles,
            "PULocationID": (1 + skewed(rng, 263, n)).astype("int32"),
            "DOLocationID": (1 + skewed(rng, 263, n)).astype("int32"),
            "payment_type": pa.array(["card", "cash", "no charge", "dispute"]).take(payment),
            "fare_amount": fare,
            "tip_amount": tip,
            "total_amount": np.round(fare + tip + 1.5, 2),
        }
    )
    pq.write_table(table, part.file(f"trips/part-{part.number:04}.parquet"), compression="zstd")


def events(rng: Generator, part: Part) -> None:
    rows, day, n = part.scale, part.number, part.rows
    visits = max(n // 6, 1)
    visit = rng.integers(0, visits, n)
    user = skewed(rng, people(rows) * (day + 8) // (DAYS + 7) + 1, visits, 1.5)[visit] % people(
        rows
    )
    ts = (
        START
        + day * DAY
        + rng.integers(0, DAY - 3600 * SEC, visits)[visit]
        + rng.integers(0, 2700 * SEC, n)
    )
    kind = rng.choice(6, n, p=[0.55, 0.15, 0.14, 0.08, 0.05, 0.03])
    tags, items = (
        offsets(rng.integers(0, 4, n)),
        offsets(np.where(kind >= 4, rng.integers(1, 4, n), 0)),
    )
    table = pa.table(
        {
            "event_id": part.ids(),
            "user_id": user,
            "ts": pa.array(ts, pa.timestamp("us", "UTC")),
            "ingested_at": pa.array(ts + rng.integers(SEC, 60 * SEC, n), pa.timestamp("us", "UTC")),
            "event_type": pa.array(
                ["page_view", "search", "product_view", "add_to_cart", "checkout", "purchase"]
            ).take(kind),
            "url": join(
                "https://",
                pick(rng, ["www.", "m.", "shop."], n),
                "example.com/",
                pick(rng, ["product", "category", "blog", "help"], n),
                "/",
                skewed(rng, 100_000, n),
                "?utm_source=",
                pick(rng, ["google", "newsletter", "facebook", "direct"], n),
                "&page=",
                rng.integers(1, 9, n),
            ),
            "user_agent": pick(rng, AGENTS, n),
            "props": join(
                '{"plan":"',
                pick(rng, ["free", "pro", "team"], n, [0.7, 0.2, 0.1]),
                '","latency_ms":',
                rng.lognormal(5, 0.7, n).astype("int64"),
                ',"experiment":{"id":',
                rng.integers(1, 6, n),
                ',"variant":"',
                pick(rng, ["A", "B"], n),
                '"}}',
            ),
            "tags": pa.ListArray.from_arrays(
                tags, pick(rng, ["promo", "mobile", "new", "returning", "beta", "vip"], tags[-1])
            ),
            "device": pa.StructArray.from_arrays(
                [
                    pick(rng, ["ios", "android", "windows", "macos"], n),
                    pick(rng, COUNTRIES, n),
                    pa.array(rng.choice([390, 412, 1440, 1920], n).astype("int32")),
                ],
                ["os", "country", "width"],
            ),
            "items": pa.ListArray.from_arrays(
                items,
                pa.StructArray.from_arrays(
                    [
                        join("SKU-", skewed(rng, 5000, items[-1])),
                        pa.array(rng.integers(1, 4, items[-1])),
                        pa.array(rng.integers(199, 9999, items[-1]) / 100),
                    ],
                    ["sku", "qty", "price"],
                ),
            ),
        }
    )
    again = table.slice(0, n // 100)
    again = again.set_column(
        3, "ingested_at", pc.add(again["ingested_at"], pa.scalar(300 * SEC, pa.duration("us")))
    )
    date = np.datetime64("2024-02-12") + np.timedelta64(day, "D")
    pq.write_table(
        pa.concat_tables([table, again]), part.file(f"events/event_date={date}/data_0.parquet")
    )


def orders(rng: Generator, part: Part) -> None:
    rows, n = part.scale, part.rows
    at = np.datetime64("2023-01-01", "us").astype("int64") + rng.integers(0, 546 * DAY, n)
    table = pa.table(
        {
            "order_id": part.ids(),
            "customer_id": skewed(rng, people(rows) * 0.95, n, 1.5),
            "order_ts": pa.array(at, pa.timestamp("us")),
            "order_date": pa.array((at // DAY).astype("int32"), pa.date32()),
            "status": pick(
                rng, ["delivered", "shipped", "returned", "cancelled"], n, [0.8, 0.1, 0.06, 0.04]
            ),
            "channel": pick(rng, ["web", "app", "store"], n),
            "quantity": rng.integers(1, 8, n, dtype="int32"),
            "amount": cents(rng.lognormal(8.3, 0.9, n).astype("int64"), 12),
            "coupon": pc.if_else(
                rng.random(n) < 0.8,
                pa.scalar(None, pa.string()),
                pick(rng, ["SPRING10", "VIP20", "SHIPFREE"], n),
            ),
        }
    )
    pq.write_table(
        table,
        part.file(f"orders/part-{part.number:05}-5f1c0de2-c000.snappy.parquet"),
        flavor="spark",
        use_deprecated_int96_timestamps=True,
        store_schema=False,
        store_decimal_as_integer=True,
    )


def ticks(rng: Generator, total: int, part: Part) -> tuple[dict[str, Array], Array]:
    """Times that rise strictly through one trading day, symbols, and prices that follow the time."""
    n, step = part.rows, 23_400 * 10**9 // total
    since = part.ids() * step + rng.integers(0, step, n)
    symbol = skewed(rng, len(SYMBOLS), n)
    price = (50 + 30 * symbol) * (
        1 + 0.01 * np.sin(since / 2e12 + symbol) + rng.normal(0, 0.0004, n)
    )
    opening = np.datetime64("2024-03-15T13:30", "ns").astype("int64")
    return {
        "ts": pa.array(opening + since, pa.timestamp("ns", "UTC")),
        "symbol": pa.array(SYMBOLS).take(symbol),
    }, price


def trades(rng: Generator, part: Part) -> None:
    n = part.rows
    columns, price = ticks(rng, part.scale // 4, part)
    table = pa.table(
        {
            "trade_id": part.ids(),
            **columns,
            "price": price.round(2),
            "size": 1 + skewed(rng, 1000, n, 3),
        }
    )
    pq.write_table(table, part.file(f"trades/part-{part.number:04}.parquet"))


def quotes(rng: Generator, part: Part) -> None:
    n = part.rows
    columns, price = ticks(rng, part.scale, part)
    half = rng.integers(1, 6, n) / 100
    pq.write_table(
        pa.table({**columns, "bid": (price - half).round(2), "ask": (price + half).round(2)}),
        part.file(f"quotes/part-{part.number:04}.parquet"),
    )


def docs(rng: Generator, part: Part) -> None:
    n = part.rows
    vectors = pa.FixedSizeListArray.from_arrays(rng.standard_normal(n * DIM, dtype="float32"), DIM)
    table = pa.table(
        {
            "doc_id": part.ids(),
            "topic": pick(rng, ["billing", "login", "shipping", "returns"], n),
            "embedding": vectors,
        }
    )
    pq.write_table(
        table, part.file(f"docs/part-{part.number:04}.parquet"), use_dictionary=["topic"]
    )


def categories(codes: Array, names: list[str]) -> Array:
    return pa.DictionaryArray.from_arrays(codes.astype("int8"), pa.array(names, pa.large_string()))


def customers(rng: Generator, part: Part) -> None:
    n = part.rows
    given = pick(rng, ["anna", "José", "LI", "Priya", "tom", "Søren", "Mia", "omar"], n)
    family = pick(rng, ["smith", "Müller", "GARCIA", "Chen", "Patel", "hansen", "Smyth"], n)
    text = pa.large_string()
    table = pa.table(
        {
            "customer_id": part.ids(),
            "Name": join(given, " ", family).cast(text),
            "Email": join(
                pick(rng, ["", "", " "], n),
                given,
                ".",
                part.ids(),
                "@",
                pick(rng, ["gmail.com", "Gmail.com", "outlook.com", "corp.example"], n),
            ).cast(text),
            "Phone": join(
                "(", rng.integers(200, 999, n), ") 555-", rng.integers(1000, 9999, n)
            ).cast(text),
            "Segment": categories(
                rng.choice(3, n, p=[0.7, 0.2, 0.1]), ["consumer", "smb", "enterprise"]
            ),
            "Country": categories(skewed(rng, len(COUNTRIES), n), COUNTRIES),
            "signup_at": (
                np.datetime64("2022-01-01", "s") + rng.integers(0, 365 * 86_400, n)
            ).astype("datetime64[ns]"),
            "signup_text": join(
                rng.integers(10, 29, n), "/0", rng.integers(1, 10, n), "/2022"
            ).cast(text),
            "Age": pa.array(rng.integers(18, 80, n), mask=rng.random(n) < 0.1),
            "referred_by": pa.array(
                (part.ids() * rng.random(n)).astype("int64"),
                mask=(rng.random(n) < 0.5) | (part.ids() == 0),
            ),
        }
    )
    pq.write_table(table, part.file("customers.parquet"))


def write(make: Callable[[Generator, Part], None], table: int, part: Part) -> None:
    pa.set_cpu_count(1)
    make(np.random.default_rng([SEED, table, part.number]), part)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("rows", type=int, metavar="ROWS")
    arguments = parser.parse_args()
    folder, rows = arguments.folder, arguments.rows
    if rows < 1000:
        parser.error("give at least 1000 rows")

    # By table: the first row of each of its files, and then its size.
    bounds = {
        events: [day * rows // DAYS for day in range(DAYS + 1)],
        customers: [0, people(rows)],
        trips: [*range(0, rows, CHUNK), rows],
        orders: [*range(0, rows // 2, CHUNK), rows // 2],
        quotes: [*range(0, rows, CHUNK), rows],
        trades: [*range(0, rows // 4, CHUNK), rows // 4],
        docs: [*range(0, people(rows), CHUNK // 10), people(rows)],
    }
    with ProcessPoolExecutor() as pool:
        jobs = [
            pool.submit(write, make, table, Part(folder, rows, number, first, end - first))
            for table, (make, starts) in enumerate(bounds.items())
            for number, (first, end) in enumerate(pairwise(starts))
        ]
        for job in jobs:
            job.result()
    (folder / "orders/_SUCCESS").touch()


if __name__ == "__main__":
    main()
