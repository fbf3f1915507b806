"""A real PostgreSQL of the tests' own, on a Unix socket in a temporary folder. As root, it runs as `nobody`."""

import contextlib
import itertools
import os
import pwd
import shutil
import subprocess
import tempfile
from pathlib import Path

import psutil
import psycopg

from tests.support.installed import eventually


def _binaries():
    on_path = shutil.which("initdb")
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    assert on_path or debian, "PostgreSQL is not installed; run scripts/setup --all"
    return Path(on_path or debian[-1]).resolve().parent


class Postgres:
    def __init__(self):
        self._bin = _binaries()
        # pytest's own folders are closed to other users, and too long for a socket.
        self.folder = Path(tempfile.mkdtemp(prefix="observer-pg-", dir="/tmp"))
        self._as = {"env": {"LANG": "C"}, "cwd": self.folder}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            self._as |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        self._numbers = itertools.count()
        self._server = None

    def __enter__(self):
        self._run("initdb", "--pgdata=data", "--username=hub", "--auth=trust", "--encoding=UTF8", "--no-sync")
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder)

    @property
    def pid(self):
        return self._server.pid

    def start(self):
        def is_up():
            if self._server is None or self._server.poll() is not None:  # the last one's processes may linger
                command = [self._bin / "postgres", "-D", "data", "-k", self.folder, "-c", "listen_addresses="]
                command += ["-c", "shared_memory_type=mmap", "-c", "dynamic_shared_memory_type=mmap"]
                with (self.folder / "log").open("ab") as log:
                    self._server = subprocess.Popen(command, stdout=log, stderr=log, **self._as)
            with contextlib.suppress(psycopg.OperationalError):
                return self.query(self.url("postgres"), "SELECT 1")

        eventually(is_up)

    def kill(self):
        """As a crash would: every process of it at once, with no time to write anything."""
        if self._server and self._server.poll() is None:
            server = psutil.Process(self._server.pid)
            server.suspend()
            for process in [*server.children(), server]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
            self._server.wait()

    def recover(self):
        """Starts again as from a physical backup, by archive recovery."""
        self.query(self.url("postgres"), "ALTER SYSTEM SET restore_command = 'false'")
        self.kill()
        subprocess.run(["touch", "data/recovery.signal"], check=True, **self._as)
        self.start()
        eventually(lambda: self.query(self.url("postgres"), "SELECT pg_is_in_recovery()") == [(False,)])

    def url(self, name):
        return f"postgresql://hub@/{name}?host={self.folder}"

    def create(self):
        """The URL of a new, empty database."""
        name = f"hub_{next(self._numbers)}"
        self.query(self.url("postgres"), f"CREATE DATABASE {name}")
        return self.url(name)

    def query(self, url, statement, *parameters):
        with psycopg.connect(url, autocommit=True) as connection:
            cursor = connection.execute(statement, parameters or None)
            return cursor.fetchall() if cursor.description else []

    def dump(self, url):
        """Everything in the database, as text."""
        return self._run("pg_dump", url).decode()

    def back_up(self, url):
        return self._run("pg_dump", "--format=custom", url)

    def restore(self, url, backup):
        self._run("pg_restore", "--clean", "--single-transaction", f"--dbname={url}", input=backup)

    def _run(self, program, *arguments, **options):
        result = subprocess.run([self._bin / program, *arguments], capture_output=True, **self._as, **options)
        assert result.returncode == 0, result.stderr.decode()
        return result.stdout
