"""Starts real servers on loopback. LANESQL_TEST_PROGRAM names the program."""

import contextlib
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import psycopg
import pytest

TOKEN = "a-long-secret"

INIT = """
CREATE TABLE sales (city TEXT NOT NULL, amount INT, price DECIMAL(9, 2));
INSERT INTO sales VALUES ('Oslo', 30, 1.5), ('Oslo', 12, 2), ('Lima', 45, NULL);
CREATE VIEW towns AS FROM 'read/towns.csv';
SET gpu.kernels = 'interpreted';
"""


@dataclass
class Server:
    folder: Path
    port: int

    def url(self, password=TOKEN):
        return f"postgresql://ann:{password}@127.0.0.1:{self.port}/any"

    def connect(self, **options):
        return psycopg.connect(self.url(), **({"autocommit": True} | options))

    def psql(self, *commands, password=TOKEN):
        options = [part for command in commands for part in ("-c", command)]
        command = ["psql", "-X", "-A", "-t", self.url(password), *options]
        return subprocess.run(command, capture_output=True, text=True, check=False)


@contextlib.contextmanager
def serving(folder, *options):
    command = [os.environ["LANESQL_TEST_PROGRAM"], "serve", "--listen", "127.0.0.1:0", *options]
    environment = os.environ | {"LANESQL_TOKEN": TOKEN}
    process = subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.PIPE)
    try:
        listening = next(line for line in process.stderr if line.startswith(b"Listening"))
        yield Server(folder, int(listening.rsplit(b":", 1)[1]))
    finally:
        process.terminate()
    assert process.wait(timeout=60) == 0


@pytest.fixture
def serve():
    return serving


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    for name in ["read", "write", "private"]:
        (folder / name).mkdir()
        (folder / name / "towns.csv").write_text(f"city,source\nOslo,{name}\n")
    (folder / "init.sql").write_text(INIT)
    with serving(folder, "--allow-dir=read", "--allow-write=write", "--init=init.sql") as started:
        yield started


@pytest.fixture
def client(server):
    with server.connect() as connection:
        yield connection
