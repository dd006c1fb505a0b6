"""The DB-API."""

import pandas
import polars
import pytest

import lanesql


def test_a_cursor_counts_and_fetches(con):
    with con.cursor() as cursor:
        cursor.execute("CREATE TABLE t (n INT, s TEXT)")
        assert (cursor.description, cursor.rowcount) == (None, -1)
        cursor.executemany("INSERT INTO t VALUES (?, ?)", [(1, "a"), (2, None), (3, "c")])
        assert (cursor.description, cursor.rowcount) == (None, 3)
        with pytest.raises(lanesql.ProgrammingError):
            cursor.fetchall()
        cursor.execute("FROM t ORDER BY n")
        assert [column[:2] for column in cursor.description] == [("n", "INT"), ("s", "VARCHAR")]
        assert (cursor.fetchone(), cursor.fetchmany()) == ((1, "a"), [(2, None)])
        assert (cursor.fetchall(), cursor.fetchall(), cursor.fetchone()) == ([(3, "c")], [], None)
        assert list(cursor.execute("SELECT count(*) AS count FROM t")) == [(3,)]
        with pytest.raises(lanesql.DataError):
            cursor.execute("SELECT n / 0 FROM t")
    with pytest.raises(lanesql.InterfaceError):
        cursor.execute("SELECT 1")


def test_a_rollback_that_comes_too_late_says_so(con):
    con.execute("CREATE TABLE t AS SELECT 1 AS n")
    con.rollback()
    assert con.execute("UPDATE t SET n = 2").rowcount == 1
    with pytest.raises(lanesql.NotSupportedError):
        con.rollback()
    assert con.execute("FROM t").fetchall() == [(2,)]


@pytest.mark.filterwarnings("ignore:pandas only supports")
def test_pandas_and_polars_read_through_it(con):
    sql = "SELECT value AS n FROM range(5) WHERE value > ? ORDER BY n"
    assert pandas.read_sql(sql, con, params=[2]).to_dict("list") == {"n": [3, 4]}
    assert [len(it) for it in pandas.read_sql(sql, con, params=[-1], chunksize=3)] == [3, 2]
    assert polars.read_database("SELECT 1 AS n", con).to_dicts() == [{"n": 1}]
