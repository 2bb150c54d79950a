"""Which servers a workspace uses. The folder keeps their addresses, and never a credential."""

import os
import re
from pathlib import Path
from typing import Self
from urllib.parse import unquote

import msgspec

from spectrail.errors import InputError, StorageError
from spectrail.extras import needing
from spectrail.kg.index.embedded import Index
from spectrail.kg.ledger.chain import Ledger
from spectrail.kg.ledger.reader import Records
from spectrail.messages import option

LEDGER_FILE = "ledger.sqlite"
SERVERS_FILE = "servers.json"

_SECRET = re.compile(r"//[^@]*:[^@]*@|[?&][^=&]*(password|passwd|pwd|secret|token|_key|apikey)\w*=")
_POSTGRES = (
    "postgresql://spectrail@db.example.org/lab",
    "PGPASSWORD, or a file named in PGPASSFILE",
)
_SPARQL = ("https://graph.example.org/sparql", "SPECTRAIL_SPARQL_AUTH, as USER:PASSWORD")


class Servers(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """None stands for the embedded ledger or index."""

    ledger: str | None = None
    sparql: str | None = None
    sparql_update: str | None = None

    @classmethod
    def read(cls, folder: Path) -> Self:
        if not (path := folder / SERVERS_FILE).is_file():
            return cls()
        try:
            return msgspec.json.decode(path.read_bytes(), type=cls).checked()
        except msgspec.DecodeError as error:
            raise StorageError(f"{path} cannot be read ({error}). Correct it.") from None

    def write(self, path: Path, mode: str) -> None:
        with path.open(mode, buffering=0) as file:
            file.write(msgspec.json.encode(self) + b"\n")
            os.fsync(file.fileno())

    def checked(self) -> Self:
        _check(self.ledger, "ledger", r"postgres(ql)?://\S*", *_POSTGRES)
        for url in (self.sparql, self.sparql_update):
            _check(url, "SPARQL server", r"https?://[^\s@/]+(/\S*)?", *_SPARQL)
        if self.sparql_update and not self.sparql:
            raise InputError(
                f"An address for updates needs one for queries. Add {option('sparql', 'URL')}."
            )
        return self

    def open_ledger(self, folder: Path) -> Ledger:
        if self.ledger is None:
            return Ledger(folder / LEDGER_FILE)
        with needing("postgresql"):
            from spectrail.kg.ledger.postgres import Postgres
        return Ledger(Postgres(self.ledger))

    def open_index(self, folder: Path, records: Records) -> Index:
        if self.sparql is None:
            return Index(folder / "index")
        with needing("sparql"):
            from spectrail.kg.index.on_server import ServerIndex
            from spectrail.kg.index.sparql_client import SparqlClient
        return ServerIndex(folder / "index", SparqlClient(self.sparql, self.sparql_update), records)

    def reach_index(self) -> None:
        """Fail now if the SPARQL server, where there is one, does not answer."""
        if self.sparql:
            with needing("sparql"):
                from spectrail.kg.index.sparql_client import SparqlClient
            endpoint = SparqlClient(self.sparql, self.sparql_update)
            endpoint.select("SELECT (1 AS ?one) {}", seconds=10)
            endpoint.update("CLEAR SILENT GRAPH <https://w3id.org/spectrail/nothing>")


def _check(url: str | None, what: str, form: str, example: str, remedy: str) -> None:
    # Neither message repeats the address, which may hold a password.
    if url is None:
        return
    if _SECRET.search(unquote(url).lower()):
        raise InputError(
            f"The {what}'s URL holds a password, which would be stored and logged. "
            f"Take it out, and set {remedy}."
        )
    if not re.fullmatch(form, url):
        raise InputError(f"The {what}'s address is not a URL like {example}.")
