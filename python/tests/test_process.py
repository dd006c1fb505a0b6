"""Threads, signals, forks and the interpreter's exit."""

import os
import signal
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

ENDLESS = "SELECT count(*) FROM range(1000000000000000) WHERE value % 7 = 9"


def start(script, **variables):
    command = [sys.executable, "-c", "import lanesql\n" + textwrap.dedent(script)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, env=os.environ | variables, text=True, **pipes)


def output(process):
    printed, errors = process.communicate(timeout=300)
    assert process.returncode == 0, errors
    return printed


def test_threads_share_a_connection(device):
    def total(count):
        return device.sql("SELECT sum(value) FROM range(?)", [count]).fetchone()[0]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(total, range(1, 20))) == [sum(range(n)) for n in range(1, 20)]


def test_long_work_shows_progress_and_ctrl_c_cancels_it():
    process = start(f"""
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        con = lanesql.connect(mode="off", progress=True, threads=1)
        try:
            con.sql("CREATE TABLE t AS {ENDLESS}")
        except KeyboardInterrupt:
            print(con.sql("CREATE TABLE t AS SELECT 1; FROM t").fetchall())
    """)
    assert any("running" in line for line in process.stderr)
    process.send_signal(signal.SIGINT)
    assert output(process) == "[(1,)]\n"


def test_other_threads_run_meanwhile_and_the_interpreter_exits_in_mid_query():
    process = start(f"""
        import threading, time
        result = lanesql.connect(mode="off").sql("{ENDLESS}")
        threading.Thread(target=result.fetchall, daemon=True).start()
        time.sleep(0.3)
        print("done")
    """)
    assert output(process) == "done\n"


def test_the_interpreter_exits_in_mid_compile(tmp_path):
    script = """
        import threading, time
        con = lanesql.connect(mode="force")
        con.sql("SHOW DEVICES").fetchall()
        threading.Thread(target=con.prepare_device, daemon=True).start()
        time.sleep(0.5)
    """
    caches = dict.fromkeys(
        ["LANESQL_CACHE_DIR", "POCL_CACHE_DIR", "CUDA_CACHE_PATH"], str(tmp_path)
    )
    assert output(start(script, **caches)) == ""


def test_a_forked_child_works_or_is_told_why_not():
    process = start("""
        import os, sys

        def in_child():
            if os.fork() == 0:
                try:
                    print(lanesql.sql("SELECT 1").fetchall())
                except lanesql.OperationalError as error:
                    print(error)
                sys.exit()
            assert os.wait()[1] == 0

        in_child()
        lanesql.sql("SET gpu.mode = 'require'; SELECT sum(value) FROM range(9)").fetchall()
        in_child()
    """)
    before, after = output(process).splitlines()
    assert before == "[(1,)]" and "forked" in after and "spawn" in after


def test_it_needs_no_driver():
    script = """print(lanesql.sql("SHOW DEVICES").fetchall(), lanesql.sql("SELECT 1").fetchall())"""
    process = start(script, OCL_ICD_VENDORS="/nonexistent/", OCL_ICD_FILENAMES="")
    assert output(process) == "[] [(1,)]\n"
