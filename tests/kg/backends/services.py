"""Real servers on loopback, each in a temporary folder. `.ci/services` installs them."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx
import psycopg

AS_ROOT = hasattr(os, "geteuid") and os.geteuid() == 0
PASSWORD = f"pw{secrets.token_hex(8)}"
CREDENTIALS = {"PGPASSWORD": PASSWORD, "SPECTRAIL_SPARQL_AUTH": f"spectrail:{PASSWORD}"}
VIRTUOSO_MAX_ROWS = 2000

_DASK = [sys.executable, "-m", "dask"]


class NotInstalledError(Exception):
    pass


def program(name):
    default = Path("/opt" if AS_ROOT else Path.home() / ".cache", "spectrail-services")
    prefix = Path(os.environ.get("SPECTRAIL_SERVICES", default))
    found = next(prefix.glob(f"*/bin/{name}"), None) or shutil.which(name)
    if not found:
        raise NotInstalledError(f"needs {name}, which .ci/services installs")
    return str(found)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds} s in vain.")
        time.sleep(0.05)


class Service:
    user = None
    halt = signal.SIGKILL
    environment = {}

    def __enter__(self):
        self.port, self.process = free_port(), None
        self.folder = Path(tempfile.mkdtemp(prefix="spectrail-"))
        try:
            self.prepare()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)

    def prepare(self):
        pass

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def start(self):
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                self.command(),
                cwd=self.folder,
                stdout=log,
                stderr=log,
                user=self.user,
                env=os.environ | self.environment,
            )
        wait_until(self._is_up)

    def _is_up(self):
        if self.process.poll() is not None:
            raise RuntimeError(self.log)
        try:
            return self.answers()
        except (httpx.TransportError, psycopg.OperationalError):
            return False

    def answers(self):
        return httpx.get(self.url, verify=False).status_code < 500

    def kill(self):
        """End the server with no chance to tidy up."""
        if self.process:
            self.process.send_signal(self.halt)
            self.process.wait()


class PostgreSQL(Service):
    user = "nobody" if AS_ROOT else None
    halt = signal.SIGQUIT  # "immediate": the next start recovers as from a crash

    def prepare(self):
        (self.folder / "password").write_text(PASSWORD)
        if self.user:
            shutil.chown(self.folder, self.user)
        options = "-D data -U admin -A scram-sha-256 --pwfile password -E UTF8 --no-locale -N"
        subprocess.run(
            [program("initdb"), *options.split()],
            cwd=self.folder,
            user=self.user,
            check=True,
            capture_output=True,
        )

    def command(self):
        # With this default the server would lose acknowledged commits, unless we override it.
        options = f"-D data -h 127.0.0.1 -p {self.port} -c synchronous_commit=off"
        return [program("postgres"), *options.split(), "-k", ""]

    def admin(self, url="/postgres"):
        address = f"postgresql://admin@127.0.0.1:{self.port}/{url.rpartition('/')[2]}"
        return psycopg.connect(address, password=PASSWORD, autocommit=True)

    def answers(self):
        self.admin().close()
        return True

    def new_database(self, options=""):
        """Return the URL of an empty database, owned by a role with no other rights."""
        name = f"lab_{secrets.token_hex(4)}"
        with self.admin() as admin:
            admin.execute(f"CREATE ROLE {name} LOGIN PASSWORD '{PASSWORD}'")
            admin.execute(f"CREATE DATABASE {name} OWNER {name} {options}")
        return f"postgresql://{name}@127.0.0.1:{self.port}/{name}"


class Oxigraph(Service):
    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/query"

    def command(self):
        options = f"serve --location data --bind 127.0.0.1:{self.port} --timeout-s 3"
        return [program("oxigraph"), *options.split()]


class Virtuoso(Service):
    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/sparql-auth"

    def prepare(self):
        self.sql_address = f"127.0.0.1:{free_port()}"
        (self.folder / "virtuoso.ini").write_text(
            "[Database]\nDatabaseFile = main.db\nTransactionFile = main.trx\n"
            f"[Parameters]\nServerPort = {self.sql_address}\nDisableUnixSocket = 1\n"
            f"[HTTPServer]\nServerPort = 127.0.0.1:{self.port}\nServerThreads = 20\n"
            f"[SPARQL]\nResultSetMaxRows = {VIRTUOSO_MAX_ROWS}\n"
        )

    def command(self):
        return [program("virtuoso-t"), "+foreground", "+configfile", "virtuoso.ini"]

    def answers(self):
        return "Server online" in self.log

    def start(self):
        super().start()
        grants = (
            f"DB.DBA.USER_CREATE('spectrail', '{PASSWORD}'); GRANT SPARQL_UPDATE TO \"spectrail\"; "
            "DB.DBA.RDF_DEFAULT_USER_PERMS_SET('spectrail', 7);"
        )
        isql = str(Path(program("virtuoso-t")).with_name("isql"))
        # A new database's administrator is dba, with the password dba.
        command = [isql, self.sql_address, "dba", "dba", f"exec={grants}"]
        subprocess.run(command, check=True, capture_output=True)


class DaskScheduler(Service):
    @property
    def address(self):
        return f"tcp://127.0.0.1:{self.port}"

    def command(self):
        options = f"--host 127.0.0.1 --port {self.port} --no-dashboard"
        return [*_DASK, "scheduler", *options.split(), "--dashboard-address", "127.0.0.1:0"]

    def answers(self):
        return "Scheduler at" in self.log


class DaskWorker(Service):
    # More threads than a local run uses, which must not change a result.
    environment = {"OMP_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "2"}

    def __init__(self, scheduler):
        self.scheduler = scheduler

    def command(self):
        options = "--host 127.0.0.1 --nthreads 1 --no-nanny --no-dashboard --local-directory ."
        address = ["--dashboard-address", "127.0.0.1:0"]
        return [*_DASK, "worker", self.scheduler.address, *options.split(), *address]

    def answers(self):
        return "Registered to" in self.log


class Api(Service):
    """`spectrail serve`, in a process of its own."""

    def __init__(self, directory, **environment):
        self.directory = directory
        self.environment = {"OMP_NUM_THREADS": "1", **environment}

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def command(self):
        options = ["-w", str(self.directory), "--port", str(self.port)]
        return [sys.executable, "-m", "spectrail", "serve", *options]
