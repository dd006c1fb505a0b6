"""Statements, their parameters, their results and their errors."""

import doctest
import re
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import numpy
import pandas
import pyarrow
import pytest

import lanesql

ROOT = Path(__file__).parents[2]

VALUES = [
    None,
    True,
    -(2**63),
    0.1,
    -1e300,
    float("inf"),
    Decimal("-12345678901234567890123456789.012345"),
    "it's \\'; DROP TABLE t; -- ? $1 \0 é",
    b"\0\xff",
    b"",
    date(1, 1, 1),
    time(23, 59, 59, 999_999),
    datetime.fromisoformat("9999-12-31 23:59:59.999999"),
    datetime(2024, 3, 31, 1, 30, tzinfo=timezone(timedelta(hours=5, minutes=30))),
    timedelta(days=-2, microseconds=5),
    [1, None, -3],
    [],
    {"a'": "x", "b": [1.5]},
    2**70,
]


@pytest.mark.parametrize("value", VALUES, ids=repr)
def test_a_value_comes_back_as_it_went(con, value):
    assert con.sql("SELECT ?", [value]).fetchall() == [(value,)]


def test_values_of_other_libraries(con):
    values = [[UUID(int=1)], pandas.NA, pandas.NaT, numpy.datetime64("2020-01-02"), numpy.int8(3)]
    assert con.sql("SELECT ?, ?, ?, ?::DATE, ?", values).fetchall() == [
        ([str(UUID(int=1))], None, None, date(2020, 1, 2), 3)
    ]


def test_parameters_by_position_and_by_name(con):
    assert con.sql("SELECT $2 - $1, $1", [1, -5]).fetchall() == [(-6, 1)]
    assert con.sql("SELECT $n * $n", params={"n": 3}).fetchall() == [(9,)]
    for params, message in [(None, "no value"), ([1, 2], r"\$2"), ("a", "list"), ([con], "type")]:
        with pytest.raises(lanesql.ProgrammingError, match=message):
            con.sql("SELECT ?", params)


def test_a_query_is_lazy_and_any_other_statement_is_not(con):
    failing = con.sql("SELECT 1 / value FROM range(3)")
    with pytest.raises(lanesql.DataError, match="zero"):
        failing.fetchall()
    con.sql("CREATE TABLE t (n INT); INSERT INTO t VALUES (1)")
    inserted, total = con.sql("INSERT INTO t VALUES (?)", [2]), con.sql("SELECT sum(n) FROM t")
    assert inserted.fetchall() == inserted.fetchall() == [(1,)]
    assert total.fetchall() == [(3,)]
    con.sql("DELETE FROM t WHERE n = 1")
    assert total.fetchall() == [(2,)]


def test_a_result_streams(con):
    endless = con.sql("FROM range(1000000000000000)")
    assert [endless.fetchone(), *endless.fetchmany(2)] == [(0,), (1,), (2,)]
    assert next(iter(endless)) == (0,)
    assert pyarrow.RecordBatchReader.from_stream(endless).read_next_batch()[0][1].as_py() == 1
    few = con.sql("FROM range(3)")
    assert (few.fetchone(), few.fetchall(), few.fetchone()) == ((0,), [(1,), (2,)], (0,))


def test_a_failed_run_does_not_pass_for_a_whole_one(con):
    result = con.sql("SELECT 1 / value FROM range(3)")
    with pytest.raises(lanesql.DataError):
        result.fetchone()
    with pytest.raises(lanesql.InterfaceError):
        result.fetchone()
    with pytest.raises(pyarrow.ArrowException, match="zero"):
        pyarrow.table(result)


@pytest.mark.parametrize("rows", [0, 2])
def test_each_kind_of_frame(device, rows):
    result = device.sql("SELECT value * 2 AS n, 'x' || value AS s FROM range(?)", [rows])
    wanted = {"n": [0, 2][:rows], "s": ["x0", "x1"][:rows]}
    assert (result.columns, result.types) == (["n", "s"], ["BIGINT", "VARCHAR"])
    assert result.to_arrow().to_pydict() == pyarrow.table(result).to_pydict() == wanted
    assert result.to_pandas().to_dict("list") == wanted
    assert result.to_polars().to_dict(as_series=False) == wanted


def test_explain_says_where_it_runs(device):
    result = device.sql("SELECT sum(value) FROM range(100)")
    assert "GpuExec" in result.explain()
    assert "kernel_time" in result.explain(analyze=True)


def test_text_stays_text_when_it_is_shown(con):
    result = con.sql('SELECT ? AS "<b>" FROM range(1000000000000)', ["<script>\x1b"])
    page, text = result._repr_html_(), repr(result)
    assert "<script>" not in page and "<b>" not in page and page.count("&lt;script&gt;") == 20
    assert "<script>\\u{1b}" in text and text.endswith("and more rows")


def test_an_error_has_a_type_and_a_place(con):
    with pytest.raises(lanesql.ProgrammingError, match="did you mean value") as raised:
        con.sql("SELECT 'é';\nSELECT 1; SELECT valeu FROM range(1)")
    assert (raised.value.line, raised.value.column, raised.value.position) == (2, 18, 29)
    for sql, kind in [
        ("SELEC 1", lanesql.ParserError),
        ("FROM nowhere", lanesql.ProgrammingError),
        ("FROM range(1) POSITIONAL JOIN range(1)", lanesql.NotSupportedError),
        (
            "SET memory_limit = '1M'; CREATE TABLE t AS FROM range(9999999)",
            lanesql.OutOfMemoryError,
        ),
    ]:
        with pytest.raises(kind):
            con.sql(sql)


def test_settings_are_keywords():
    con = lanesql.connect(gpu_mode="off", cache=False, threads=3, timezone="Asia/Kolkata")
    settings = dict(con.sql("SELECT name, value FROM information_schema.df_settings"))
    assert (settings["gpu.mode"], settings["gpu.cache"]) == ("off", "false")
    assert settings["datafusion.execution.target_partitions"] == "3"
    assert con.sql("SELECT now()").fetchone()[0].utcoffset() == timedelta(hours=5, minutes=30)
    for wrong in [{"mode": "fast"}, {"speed": 1}, {"a; SELECT 1": 1}]:
        with pytest.raises(lanesql.ProgrammingError):
            lanesql.connect(**wrong)


def test_a_guess_about_a_file_is_logged(con, tmp_path, caplog):
    (tmp_path / "a.csv").write_text("n;s\n1,5;x\n")
    assert con.sql("FROM read_csv(?)", [str(tmp_path / "a.csv")]).fetchall() == [(1.5, "x")]
    assert "a.csv" in caplog.text


def test_the_default_connection_lasts_until_it_is_closed():
    lanesql.sql("CREATE TABLE kept AS SELECT 1")
    assert lanesql.sql("FROM kept").fetchall() == [(1,)]
    lanesql.default_connection().close()
    assert lanesql.sql("CREATE TABLE kept AS SELECT 2; FROM kept").fetchall() == [(2,)]


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_examples_run(page):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert blocks
    exec("\n".join(blocks), {})  # noqa: S102
    assert doctest.testmod(lanesql) == (0, 2)
