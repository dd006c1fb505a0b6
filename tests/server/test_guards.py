"""The password, TLS, and the folders that clients are confined to."""

import os
import socket
import struct
import subprocess

import psycopg
import pytest


def test_a_wrong_password_is_refused(server):
    refused = server.psql("SELECT 1", password="wrong")
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "authentication failed" in refused.stderr


def test_a_statement_that_follows_a_failed_login_does_not_run(server, client):
    def message(kind, body):
        return kind + struct.pack("!i", len(body) + 4) + body

    with socket.create_connection(("127.0.0.1", server.port)) as raw:
        raw.sendall(message(b"", struct.pack("!i", 3 << 16) + b"user\0ann\0\0"))
        raw.recv(1000)
        login = message(b"p", b"PLAIN\0" + struct.pack("!i", -1))
        raw.sendall(login + message(b"Q", b"CREATE TABLE intruder (n INT)\0"))
        assert b"FATAL" in b"".join(iter(lambda: raw.recv(1000), b""))
    client.execute("CREATE TABLE intruder (n INT)")


def test_an_address_beyond_loopback_needs_a_token():
    command = [os.environ["LANESQL_TEST_PROGRAM"], "serve", "--listen", "0.0.0.0:0"]
    refused = subprocess.run(command, env={}, capture_output=True, text=True, check=False)
    assert refused.returncode == 1 and "a token is needed" in refused.stderr


def test_with_a_certificate_only_tls_is_accepted(serve, tmp_path):
    make = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=lanesql"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*make.split(), *names], cwd=tmp_path, check=True, capture_output=True)
    with serve(tmp_path, "--tls-cert=cert", "--tls-key=key") as server:
        with server.connect(sslmode="verify-full", sslrootcert=str(tmp_path / "cert")) as client:
            assert client.execute("SELECT 1").fetchall() == [(1,)]
        with pytest.raises(psycopg.OperationalError, match="only TLS"):
            server.connect(sslmode="disable")


@pytest.fixture(scope="module")
def links(server):
    for folder in ["read", "write"]:
        (server.folder / folder / "links").mkdir()
        (server.folder / folder / "links/file.csv").symlink_to("../../private/towns.csv")
        (server.folder / folder / "out").symlink_to("../private")
    (server.folder / "write/dangling.csv").symlink_to("../private/new.csv")


@pytest.mark.parametrize(
    "path",
    [
        "private/towns.csv",
        "private/town.csv",
        "private/",
        "*/towns.csv",
        "read/../private/towns.csv",
        "read/*/../../private/towns.csv",
        "read/out/towns.csv",
        "read/links/file.csv",
        "read/links/",
        "read/links/*.csv",
        "file://{folder}/private/towns.csv",
        "http://127.0.0.1:{port}/towns.csv",
    ],
)
def test_a_file_outside_the_folders_is_not_read(server, client, links, path):
    path = path.format(folder=server.folder, port=server.port)
    for sql in [
        f"FROM '{path}'",
        f"DESCRIBE '{path}'",
        f"CACHE TABLE '{path}'",
        f"FROM read_csv(['read/towns.csv', '{path}'])",
        f"CREATE EXTERNAL TEMP TABLE e STORED AS CSV LOCATION '{path}'; FROM e",
    ]:
        with pytest.raises(psycopg.Error, match=r"clients may read \(--allow-dir\)"):
            client.execute(sql)


@pytest.mark.parametrize(
    "path",
    [
        "private/new.csv",
        "read/new.csv",
        "read/towns.csv",
        "write/../private/new.csv",
        "write/new/../../private/new.csv",
        "write/out/new.csv",
        "write/links/file.csv",
        "write/dangling.csv",
        "/dev/stdout",
    ],
)
def test_a_file_outside_the_writable_folders_is_not_written(server, client, links, path):
    for start in ["", "EXPLAIN ANALYZE "]:
        with pytest.raises(psycopg.Error, match="--allow-write"):
            client.execute(f"{start}COPY sales TO '{path}' (FORMAT csv)")
    assert os.listdir(server.folder / "private") == ["towns.csv"]


def test_files_are_read_and_written_where_a_flag_allows_it(server, client):
    copy = "COPY (FROM sales WHERE amount > %s) TO %s"
    assert client.execute(copy, [20, "write/new/sales.parquet"]).rowcount == 2
    client.execute("CREATE EXTERNAL TEMP TABLE e STORED AS PARQUET LOCATION 'write/new/'")
    client.execute("INSERT INTO e FROM sales")
    sql = "SELECT (SELECT count(*) FROM e), count(*) FROM 'write/new/*.parquet'"
    assert client.execute(sql).fetchall() == [(5, 5)]
    (server.folder / "read/table").mkdir()
    client.execute("CREATE EXTERNAL TEMP TABLE r (n INT) STORED AS CSV LOCATION 'read/table/'")
    spill = "SET datafusion.runtime.temp_directory = 'private'"
    for sql in ["INSERT INTO r VALUES (1)", spill, f"PREPARE p AS {spill}; EXECUTE p"]:
        with pytest.raises(psycopg.Error, match="--allow-write|the server's setting"):
            client.execute(sql)
