"""The stand-in's traps bite a loader that uses the driver in the obvious way."""

from io import BytesIO

import pytest
import vertica_python
from vertica_python import errors


@pytest.fixture
def cursor(stand_in):
    with vertica_python.connect(dsn=stand_in.url) as connection:
        yield connection.cursor()


def test_bad_rows_are_skipped_without_an_error(stand_in, cursor):
    stand_in.create_table("t", "id INT, note VARCHAR")
    cursor.copy("COPY t FROM STDIN", "1|a\nx|b\n3|c|d\n4\n5|e\n")
    assert stand_in.rows("t") == [(1, "a"), (5, "e")]


def test_long_text_is_cut_by_bytes_unless_the_length_is_enforced(stand_in, cursor):
    stand_in.create_table("t", "note VARCHAR(5)")
    cursor.copy("COPY t FROM STDIN", "ééé\n")
    assert stand_in.rows("t") == [("éé",)]
    with pytest.raises(errors.CopyRejected, match="6-byte value is too long"):
        cursor.copy("COPY t FROM STDIN ENFORCELENGTH ABORT ON ERROR", "ééé\n")


def test_values_are_altered_without_an_error(stand_in, cursor):
    stand_in.create_table("t", "n INT, price NUMERIC(5,2), at TIMESTAMP, note VARCHAR, path VARCHAR")
    cursor.copy("COPY t FROM STDIN", f"{-(2**63)}|1.005|2027-01-02 10:00:00+02:00||C:\\new\n")
    [(n, price, at, note, path)] = stand_in.rows("t")
    assert (n, str(price), str(at), note, path) == (None, "1.01", "2027-01-02 10:00:00", None, "C:new")


def test_executemany_loses_a_row_of_one_null(stand_in, cursor):
    stand_in.create_table("t", "id INT")
    cursor.executemany("INSERT INTO t (id) VALUES (%s)", [[1], [None], [3]])
    cursor.connection.commit()
    assert stand_in.rows("t") == [(1,), (3,)]


def test_an_error_after_the_count_is_missed_by_a_client_that_stops_reading(stand_in, cursor):
    stand_in.create_table("t", "id INT PRIMARY KEY ENABLED")
    copy = "COPY t FROM LOCAL STDIN NO COMMIT"
    assert cursor.execute(copy, copy_stdin=BytesIO(b"1\n1\n")).fetchone() == [2]
    cursor.connection.commit()
    assert stand_in.rows("t") == []
    with pytest.raises(errors.QueryError, match="Duplicate key"):
        cursor.execute(copy, copy_stdin=BytesIO(b"1\n1\n")).fetchall()


def test_a_key_is_not_enforced_unless_enabled(stand_in, cursor):
    stand_in.create_table("t", "id INT PRIMARY KEY")
    cursor.copy("COPY t FROM STDIN", "1\n1\n")
    assert stand_in.rows("t") == [(1,), (1,)]


def test_small_loads_are_refused_until_a_merge(stand_in, cursor):
    stand_in.create_table("t", "id INT")
    with pytest.raises(errors.InsufficientResources):
        for n in range(2000):
            cursor.copy("COPY t FROM STDIN", f"{n}\n")
    assert stand_in.loads("t") == 1024
    stand_in.merge_out()
    cursor.copy("COPY t FROM STDIN", "1024\n")
    assert len(stand_in.rows("t")) == 1025


def test_copy_and_ddl_commit_unless_told_not_to(stand_in, cursor):
    stand_in.create_table("t", "id INT")
    cursor.copy("COPY t FROM STDIN", "1\n")
    cursor.copy("COPY t FROM STDIN NO COMMIT", "2\n")
    assert cursor.execute("SELECT COUNT(*) FROM t").fetchall() == [[2]]
    cursor.connection.rollback()
    cursor.copy("COPY t FROM STDIN NO COMMIT", "3\n")
    assert stand_in.rows("t") == [(1,)]
    cursor.execute("CREATE TABLE other (id INT)")
    assert stand_in.rows("t") == [(1,), (3,)]


def test_a_wrong_password_looks_like_a_lost_connection(stand_in):
    with pytest.raises(errors.ConnectionError, match="Invalid username or password"):
        vertica_python.connect(dsn=stand_in.url, password="wrong")


MERGE = (
    "MERGE INTO t AS old USING s AS new ON old.id = new.id WHEN MATCHED THEN UPDATE SET v = new.v "
    "WHEN NOT MATCHED THEN INSERT (id, v) VALUES (new.id, new.v)"
)


@pytest.fixture
def merge(stand_in, cursor):
    stand_in.create_table("t", "id INT, v INT")
    cursor.execute("CREATE LOCAL TEMPORARY TABLE s (id INT, v INT)")

    def run(data, staging="NO COMMIT"):
        cursor.copy(f"COPY s FROM STDIN {staging}", data)
        cursor.execute(MERGE).fetchall()
        cursor.connection.commit()
        return stand_in.rows("t")

    return run


def test_merge_inserts_repeated_keys_and_fails_on_them_later(merge):
    assert merge("1|1\n1|2\n") == [(1, 1), (1, 2)]
    with pytest.raises(errors.QueryError, match="Duplicate MERGE key"):
        merge("1|3\n")


def test_merge_fails_on_repeated_keys_that_match(merge):
    merge("1|1\n")
    with pytest.raises(errors.QueryError, match="Duplicate MERGE key"):
        merge("1|2\n1|3\n")


def test_merge_never_matches_a_null_key(merge):
    merge("1|1\n|1\n")
    assert merge("1|2\n|2\n") == [(None, 1), (1, 2), (None, 2)]


def test_a_commit_empties_a_temporary_table(merge):
    assert merge("1|1\n", staging="") == []
