"""Frames as tables, and their columns on the device."""

import gc
import weakref
from datetime import date

import numpy
import pandas
import polars
import pyarrow
import pytest

import lanesql

KINDS = {
    "pandas": lambda columns: pandas.DataFrame(columns, copy=False),
    "polars": polars.DataFrame,
    "arrow": pyarrow.table,
    "batch": pyarrow.record_batch,
    "lazy": polars.LazyFrame,
}
each_kind = pytest.mark.parametrize("make", KINDS.values(), ids=KINDS)


def columns():
    return {"n": numpy.arange(3000), "s": [f"s{n % 3}" for n in range(3000)], "x": numpy.ones(3000)}


def uploads_columns(result):
    return "uploaded_bytes=0" not in result.explain(analyze=True)


@each_kind
def test_a_variable_is_a_table(device, make):
    Sales = make(columns())  # noqa: F841
    sums = device.sql("SELECT s, sum(n) FROM sales WHERE n < 6 GROUP BY s ORDER BY s")
    assert sums.fetchall() == [("s0", 3), ("s1", 5), ("s2", 7)]
    assert device.sql("SELECT count(*) FROM Sales").fetchall() == [(3000,)]
    assert device.sql("SELECT max(s) FROM sums").fetchall() == [("s2",)]
    device.sql("CREATE TABLE sales AS SELECT x FROM sales WHERE n = 0")
    assert device.sql("FROM sales").fetchall() == [(1.0,)]


@each_kind
def test_an_unchanged_frame_stays_on_the_device(device, make):
    frame = make(columns())  # noqa: F841
    assert uploads_columns(device.sql("SELECT s, sum(n) FROM frame GROUP BY s"))
    assert uploads_columns(device.sql("SELECT sum(x) FROM frame"))
    assert not uploads_columns(device.sql("SELECT sum(x * n), max(s) FROM frame"))


@each_kind
def test_a_change_to_the_numpy_array_under_a_frame_is_seen(device, make):
    numbers = numpy.zeros(3_000_000, dtype=numpy.int64)
    frame = make({"n": numbers})
    device.register("t", frame)
    result = device.sql("SELECT sum(n) FROM t")
    assert result.fetchall() == [(0,)]
    numbers[2_345_678] = 7
    assert result.fetchall() == device.sql("SELECT sum(n) FROM frame").fetchall() == [(7,)]


def test_a_table_keeps_the_rows_that_it_was_given_and_a_view_follows_the_frame(con):
    numbers = numpy.arange(3)
    con.register("frame", pandas.DataFrame({"n": numbers}, copy=False))
    con.sql("CREATE VIEW v AS SELECT n, -n AS m FROM frame; CACHE TABLE v")
    con.sql("CREATE TABLE t AS FROM frame; INSERT INTO t FROM frame; INSERT INTO t SELECT n FROM v")
    coded = pyarrow.table({"n": pyarrow.DictionaryArray.from_arrays([0], numbers)})  # noqa: F841
    con.sql("CREATE TABLE codes AS FROM coded")
    numbers[0] = 100
    assert con.sql("FROM codes").fetchall() == [(0,)]
    assert con.sql("SELECT sum(n) FROM t").fetchall() == [(9,)]
    assert con.sql("SELECT sum(m) FROM v").fetchall() == [(-103,)]


@pytest.mark.parametrize("kind", ["pandas", "polars"])
def test_a_change_in_place_is_seen(device, kind):
    frame = KINDS[kind](columns())
    device.register("t", frame)
    device.sql("CREATE VIEW v AS SELECT sum(n), max(s), count(x) FROM t")
    cell = frame.loc if kind == "pandas" else frame
    for column, value, wanted in [
        ("n", 5, (4_498_500, "s2", 3000)),
        ("n", 6, (4_498_501, "s2", 3000)),
        ("s", "z", (4_498_501, "z", 3000)),
        ("x", None, (4_498_501, "z", 2999)),
    ]:
        cell[5, column] = value
        assert device.sql("FROM v").fetchall() == [wanted]


def test_an_immutable_frame_stays_on_the_device_until_polars_changes_it(device):
    frame = polars.DataFrame(columns())
    device.register("t", frame, immutable=True)
    result = device.sql("SELECT sum(x) FROM t")
    assert [uploads_columns(result), uploads_columns(result)] == [True, False]
    frame[0, "x"] = 2.0
    assert result.fetchall() == [(3001.0,)]


def test_a_registered_frame_may_gain_and_lose_columns_and_rows(con):
    frame = pandas.DataFrame({"a": [1, 2]})
    con.register("t", frame)
    earlier = con.sql("FROM t")
    frame.insert(0, "b", ["x", "y"])
    frame.drop(index=0, inplace=True)
    assert con.sql("FROM t").fetchall() == [("y", 2)]
    with pytest.raises(lanesql.DataError, match="columns have changed"):
        earlier.fetchall()
    con.unregister("t")
    with pytest.raises(lanesql.ProgrammingError):
        con.sql("FROM t")


def test_frames_as_people_have_them(con):
    frame = pandas.DataFrame(
        {
            0: pandas.Series([1, None], dtype="Int64"),
            "Mixed": [1, "a"],
            "kind": pandas.Categorical(["u", None]),
            "at": pandas.to_datetime(["2024-01-02", None]),
            "items": [[1], []],
        }
    ).set_axis([7, 9])
    assert con.sql('SELECT "0", mixed, kind, year("at"), items FROM frame').fetchall() == [
        (1, "1", "u", 2024, [1]),
        (None, "a", None, None, []),
    ]
    empty = frame.iloc[:0]  # noqa: F841
    chunks = polars.concat([polars.DataFrame({"n": [n]}) for n in range(3)], rechunk=False)  # noqa: F841
    assert con.sql("SELECT (SELECT count(*) FROM empty), sum(n) FROM chunks").fetchall() == [(0, 3)]


def test_columns_of_rare_types(con):
    values = {
        "sparse": pandas.arrays.SparseArray([10, 2]),
        "times": [date(2020, 1, 1), pandas.Timestamp("2020-01-02 03:04")],
        "month": pandas.period_range("2020-01", periods=2, freq="M"),
        "complex": [1j, 2j],
        "twin": [1, 2],
    }
    frame = pandas.DataFrame(values).rename(columns={"twin": "sparse"})  # noqa: F841
    sql = "SELECT max(sparse), max(hour(times)), max(month), max(complex), max(sparse_1) FROM frame"
    assert con.sql(sql).fetchall() == [(10, 3, "2020-02", "2j", 2)]
    wide, objects = polars.Series([2**70], dtype=polars.Int128), polars.Series([1j], dtype=object)
    odd = polars.DataFrame({"*": [None], "": [[]], "^w$": wide, "o": objects})  # noqa: F841
    assert con.sql("FROM odd").fetchall() == [(None, [], 2**70, "1j")]


def test_variables_that_differ_only_in_case(con):
    df, DF, Df = pyarrow.table({"n": [1]}), pyarrow.table({"n": [2]}), 3  # noqa: F841
    assert (con.sql("FROM df").fetchall(), con.sql("FROM DF").fetchall()) == ([(1,)], [(2,)])
    for sql in ["FROM Df", "FROM df a, DF b"]:
        with pytest.raises(lanesql.Error, match="may be"):
            con.sql(sql)


def test_a_reader_can_be_queried_twice(con):
    reader = pyarrow.table({"n": [1, 2]}).to_reader()  # noqa: F841
    assert [con.sql("SELECT sum(n) FROM reader").fetchall() for _ in range(2)] == [[(3,)]] * 2


def test_a_frame_is_not_copied(con):
    table = pyarrow.table({"n": numpy.arange(1000)})
    con.register("t", table)
    [ours, theirs] = [it["n"].chunk(0).buffers()[1] for it in (con.sql("FROM t").to_arrow(), table)]
    assert ours.address == theirs.address
    with pytest.raises(TypeError, match="__arrow_c_stream__"):
        con.register("t", [1, 2])


def test_a_dropped_variable_is_let_go(device):
    numbers = numpy.arange(1000)
    frame, watched = polars.DataFrame({"n": numbers}), weakref.ref(numbers)
    assert device.sql("SELECT sum(n) FROM frame").fetchall() == [(499_500,)]
    del frame, numbers
    locals()
    assert device.sql("SHOW CACHE").fetchall() == []
    gc.collect()
    assert watched() is None


def test_closing_frees_the_devices_memory(con, device, tmp_path):
    device.sql("COPY (FROM range(100000)) TO ?", [str(tmp_path / "a.parquet")])
    result = device.sql("SELECT sum(value) FROM read_parquet(?)", [str(tmp_path / "a.parquet")])
    result.fetchall()

    def used_bytes():
        return sum(con.sql("SHOW DEVICES").to_polars()["used_bytes"])

    before = used_bytes()
    device.close()
    assert con.sql("SHOW CACHE").fetchall() == []
    assert used_bytes() <= before - 400_000
    for closed in [result.fetchall, lambda: device.sql("SELECT 1")]:
        with pytest.raises(lanesql.InterfaceError):
            closed()
