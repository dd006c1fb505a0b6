"""What PostgreSQL's own clients and drivers can do."""

import asyncio
import threading
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from uuid import UUID

import asyncpg
import pandas
import psycopg
import pytest
import sqlalchemy

ENDLESS = "SELECT count(*) FROM range(1000000000000000) WHERE value * 2 = 9"
TOTALS = "SELECT city, sum(amount) AS total FROM sales GROUP BY city ORDER BY city"

VALUES = [
    True,
    -(2**63),
    0.1,
    float("-inf"),
    Decimal("-12345678901234567890123456789.012345"),
    Decimal("0.00010"),
    "it's \\'; -- $1 é",
    b"\0\xff",
    date(1, 1, 1),
    time(23, 59, 59, 999_999),
    datetime.fromisoformat("9999-12-31 23:59:59.999999"),
    datetime(2024, 3, 31, 1, 30, tzinfo=timezone(timedelta(hours=5, minutes=30))),
    timedelta(days=-2, microseconds=5),
    [1, None, -3],
    [Decimal("1.25"), None, Decimal("-1E+3")],
    [date(2024, 1, 2)],
    Decimal("1E-7"),
    10**30,
]


def test_psql_runs_statements_and_lists_tables_and_columns(server):
    def printed(*commands):
        ran = server.psql(*commands)
        assert (ran.returncode, ran.stderr) == (0, "")
        return ran.stdout.splitlines()

    assert printed(TOTALS) == ["Lima|45", "Oslo|42"]
    assert printed("SET gpu.mode = 'require'; CACHE TABLE sales; FROM 'read/towns.csv'") == [
        "SET",
        "CACHE TABLE",
        "Oslo|read",
    ]
    assert any(line.startswith("sales|amount|") for line in printed("SHOW CACHE"))
    tables, relations = printed("\\dt"), printed("\\d")
    assert "public|sales|table" in [line.rsplit("|", 1)[0] for line in tables]
    assert "public|towns|view" in [line.rsplit("|", 1)[0] for line in relations]
    assert not any("towns" in line or "pg_" in line for line in tables)
    assert printed("\\d sales") == ["city|text||not null|", "amount|integer|||", "price|numeric|||"]
    assert printed("\\d towns") == ["city|text|||", "source|text|||"]
    for command in ["\\l", "\\dn", "\\dv", "\\dt+", "\\d+ sales"]:
        assert printed(command)


def test_psql_points_at_a_mistake(server):
    lines = server.psql("SELECT 'é'; SELECT amuont FROM sales").stderr.splitlines()
    assert lines[0] == "ERROR:  there is no column amuont"
    assert lines[2].index("^") == lines[1].index("amuont")
    assert lines[3] == "HINT:  did you mean amount?"


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("value", VALUES, ids=repr)
def test_a_value_comes_back_as_it_went(client, value, binary):
    client.execute("SET TimeZone = 'Asia/Kathmandu'")
    sql = "SELECT CASE WHEN value = 0 THEN %s END FROM range(2)"
    assert client.execute(sql, [value], binary=binary).fetchall() == [(value,), (None,)]


@pytest.mark.parametrize("binary", [False, True])
def test_types_that_postgresql_lacks(client, binary):
    sql = """SELECT -1::TINYINT, arrow_cast('18446744073709551615', 'UInt64'), NULL, {'a': 1}, [[1]],
        arrow_cast('x', 'Dictionary(Int8, Utf8)'), ['a,b', '', 'null', '"\\', NULL], []::INT[],
        [DATE '2024-01-02'], TIMESTAMP '2024-01-03' - TIMESTAMP '2024-01-01 12:00:00'"""
    assert client.execute(sql, binary=binary).fetchone() == (
        *(-1, 2**64 - 1, None, "{a: 1}", "[[1]]", "x", ["a,b", "", "null", '"\\', None], []),
        *([date(2024, 1, 2)], timedelta(hours=36)),
    )


def test_lists_and_decimals_in_text_and_in_binary(client):
    for how in ["%t", "%b"]:
        words, number = (
            ["a,b", '"', None, "Oslo"],
            Decimal("-1234567890123456789012345.06789012345"),
        )
        sql = f"SELECT {how}::TEXT[], {how}, {how}, count(*) FROM sales WHERE city = ANY({how})"
        row = client.execute(sql, [words, number, UUID(int=1), words]).fetchone()
        assert (row[:2], UUID(row[2]), row[3]) == ((words, number), UUID(int=1), 2)
    assert client.execute("SELECT 1 = ANY(%s)", [[]]).fetchall() == [(False,)]


def test_a_pool_resets_its_connections(server):
    async def run():
        async with asyncpg.create_pool(server.url(), min_size=1, max_size=1) as pool:
            await pool.execute("SET gpu.mode = 'off'")
            return await pool.fetchval("SHOW gpu.mode", column=1)

    assert asyncio.run(run()) == "auto"


def test_psycopg_with_its_defaults(server):
    with server.connect(autocommit=False) as client, client.cursor() as cursor:
        cursor.execute("CREATE TEMP TABLE t AS SELECT %s AS n, %s::DATE AS day", [0, "2024-01-01"])
        cursor.executemany("INSERT INTO t VALUES (%s, %s)", [(n, "2024-01-02") for n in range(9)])
        assert cursor.rowcount == 9
        client.commit()
        for n in range(1, 9):
            cursor.execute(
                "SELECT n FROM t WHERE n = %s AND day > %s LIMIT %s", [n, "2024-01-01", 5]
            )
            assert cursor.fetchall() == [(n,)]
        with pytest.raises(psycopg.DataError):
            cursor.execute("SELECT n / 0 FROM t")
        client.rollback()
        assert cursor.execute("DELETE FROM t WHERE n < 2").rowcount == 3
        with pytest.raises(psycopg.NotSupportedError, match="its changes stay"):
            client.rollback()
        client.read_only = True
        with pytest.raises(psycopg.ProgrammingError, match="read-only"):
            cursor.execute("DELETE FROM t")
        client.rollback()
        assert cursor.execute("SELECT count(*) FROM t").fetchall() == [(7,)]


def test_a_driver_that_asks_for_the_types_of_parameters(server):
    async def run():
        client = await asyncpg.connect(server.url())
        sql = "SELECT city, amount + $1, $2::DATE, price FROM sales WHERE city = $3 ORDER BY 2 LIMIT $4"
        rows = await client.fetch(sql, 1, date(2024, 1, 2), "Oslo", 1)
        async with client.transaction():
            cursor = await client.cursor("FROM range(1000000000000000)")
            pieces = [await cursor.fetch(2), await cursor.fetch(1)]
        await client.close()
        return [[tuple(row) for row in piece] for piece in [rows, *pieces]]

    wanted = [[("Oslo", 13, date(2024, 1, 2), Decimal("2.00"))], [(0,), (1,)], [(2,)]]
    assert asyncio.run(run()) == wanted


@pytest.mark.filterwarnings("ignore:pandas only supports")
def test_pandas_reads_through_psycopg_and_sqlalchemy(server, client):
    engine = sqlalchemy.create_engine(server.url().replace("postgresql", "postgresql+psycopg"))
    for source in [client, engine]:
        totals = pandas.read_sql(TOTALS, source)
        assert totals.to_dict("list") == {"city": ["Lima", "Oslo"], "total": [45, 42]}
    inspector = sqlalchemy.inspect(engine)
    assert (inspector.get_schema_names(), inspector.get_view_names()) == (["public"], ["towns"])
    assert [str(it["type"]) for it in inspector.get_columns("sales")] == [
        "TEXT",
        "INTEGER",
        "NUMERIC",
    ]
    assert pandas.read_sql("sales", engine).shape == (3, 3)
    engine.dispose()


def test_the_information_schema_has_postgresqls_types(client):
    sql = """SELECT column_name, data_type, is_nullable FROM information_schema.columns
        WHERE table_schema = current_schema() AND table_name = %s ORDER BY ordinal_position"""
    assert client.execute(sql, ["sales"]).fetchall() == [
        ("city", "text", "NO"),
        ("amount", "integer", "YES"),
        ("price", "numeric", "YES"),
    ]


def test_a_query_of_a_users_table_is_lanesqls_whatever_words_it_has(client):
    for sql in [
        "SELECT amount * 2147483647::INT AS version FROM sales",
        "SELECT 2147483647::INT + 1::INT AS version",
    ]:
        with pytest.raises(psycopg.DataError, match="(?i)overflow"):
            client.execute(sql)


def test_clients_share_tables_but_not_settings(server, client):
    client.execute("CREATE TABLE ours AS SELECT 1; CREATE TEMP TABLE mine AS SELECT 2")
    client.execute("SET gpu.mode = 'off'; SET application_name = 'one'")
    with server.connect() as other:
        assert other.execute("FROM ours").fetchall() == [(1,)]
        assert other.execute("SHOW gpu.mode").fetchone()[-1] == "auto"
        assert other.execute("SHOW gpu.kernels").fetchone()[-1] == "interpreted"
        assert other.execute("SHOW application_name").fetchall() == [("",)]
        with pytest.raises(psycopg.ProgrammingError):
            other.execute("FROM mine")
    assert client.execute("SHOW application_name").fetchall() == [("one",)]


@pytest.mark.parametrize("params", [None, [1]])
def test_a_query_can_be_cancelled(client, params):
    ended = threading.Event()

    def cancel():
        while not ended.wait(0.2):
            client.cancel()

    canceller = threading.Thread(target=cancel, daemon=True)
    canceller.start()
    with pytest.raises(psycopg.errors.QueryCanceled):
        client.execute(ENDLESS + (" AND 1 = %s" if params else ""), params)
    ended.set()
    canceller.join()
    assert client.execute("SELECT 1").fetchall() == [(1,)]
    client.execute("SET statement_timeout = '200ms'")
    with pytest.raises(psycopg.errors.QueryCanceled, match="statement_timeout"):
        client.execute(ENDLESS)


def test_rows_stream(client):
    rows = client.cursor().stream("FROM range(1000000000000000)")
    assert next(rows) == (0,)
    rows.close()
    assert client.execute("SELECT 1").fetchall() == [(1,)]
