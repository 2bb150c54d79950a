"""A SPARQL 1.1 Protocol client that returns a whole answer or an error, never a part."""

import math
import os
import re
import time
from typing import Any

import httpx
import msgspec
from pyoxigraph import Quad, RdfFormat, parse

from spectrail.errors import InputError, LimitError, StorageError, TimeLimitError
from spectrail.kg.index.answering import check_size
from spectrail.kg.vocabulary.terms import expand
from spectrail.messages import option

AUTH_VARIABLE = "SPECTRAIL_SPARQL_AUTH"
OWN_SECONDS = 120.0  # for our own requests; users' queries bring their limit

_CONNECT_SECONDS = 5.0
_DOUBLE, _BOOLEAN = expand("xsd:double"), expand("xsd:boolean")
_CAPPED = (
    "The SPARQL server stops at {rows} rows, so the answer may be cut short. Raise its cap "
    "(Virtuoso: ResultSetMaxRows), or ask for fewer rows with LIMIT and OFFSET."
)


class RefusedError(InputError):
    """The server is up, and will not take this request."""

    status = 0


class SparqlClient:
    def __init__(self, url: str, update_url: str | None = None) -> None:
        self.url = url
        # Oxigraph and Fuseki take updates beside their query address.
        beside = url.removesuffix("query") + "update" if url.endswith("/query") else url
        self._update_url = update_url or beside
        self._secret = os.environ.get(AUTH_VARIABLE, "").strip()
        if not self._secret.isprintable():
            raise InputError(f"{AUTH_VARIABLE} holds a control character. Set it again.")
        self._client = httpx.Client()
        if self._secret and ":" not in self._secret:
            self._client.headers["Authorization"] = f"Bearer {self._secret}"
        self._uncapped_rows = 1

    def update(self, text: str) -> None:
        self._post(self._update_url, {"update": text}, "*/*", OWN_SECONDS)

    def select(self, text: str, graph: str | None = None, seconds: float = OWN_SECONDS) -> Any:
        """Return SPARQL results JSON, with doubles and booleans spelt in one way."""
        body = self._query(text, graph, "application/sparql-results+json", seconds)
        try:
            document = msgspec.json.decode(body)
            if "boolean" in document:
                return {"head": {}, "boolean": document["boolean"]}
            names, rows = document["head"]["vars"], document["results"]["bindings"]
            for row in rows:
                for cell in row.values():
                    _respell(cell)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise self._cut_off() from None
        if graph:
            self._check_uncapped(len(rows))
        return {"head": {"vars": names}, "results": {"bindings": rows}}

    def ask(self, text: str, graph: str, seconds: float) -> Any:
        document = self.select(text, graph, seconds)
        if "boolean" in document:
            return document
        # Virtuoso may answer with a row that holds 0 or 1.
        cells = [cell for row in document["results"]["bindings"] for cell in row.values()]
        return {"head": {}, "boolean": any(cell["value"] in ("1", "true") for cell in cells)}

    def construct(self, text: str, graph: str, seconds: float) -> list[Quad]:
        body = self._query(text, graph, "application/n-triples", seconds)
        try:
            quads = list(parse(body, RdfFormat.N_TRIPLES, rename_blank_nodes=True))
        except SyntaxError:
            raise self._cut_off() from None
        self._check_uncapped(len(quads))
        return quads

    def _check_uncapped(self, rows: int) -> None:
        """A server need not say that it capped an answer, so see that it can give one row more."""
        if rows < self._uncapped_rows + 1:
            return
        numbers = " ".join(map(str, range(math.ceil((rows + 1) ** (1 / 3)) + 1)))
        blocks = " ".join(f"VALUES ?{name} {{ {numbers} }}" for name in "abc")
        probe = self.select(f"SELECT ?a {{ {blocks} }} LIMIT {rows + 1}")
        if len(probe["results"]["bindings"]) == rows:
            raise LimitError(_CAPPED.format(rows=f"{rows:,}"))
        self._uncapped_rows = rows

    def _query(self, text: str, graph: str | None, accept: str, seconds: float) -> bytes:
        # `timeout` is Virtuoso's, in milliseconds. It makes that server stop working too.
        form = {"query": text, "timeout": str(max(1000, round(seconds * 1000)))}
        if graph:
            form |= {"default-graph-uri": graph, "named-graph-uri": f"{graph}/none"}
        headers, body = self._post(self.url, form, accept, seconds)
        if graph and (rows := headers.get("x-sparql-maxrows")):
            raise LimitError(_CAPPED.format(rows=rows))
        return body

    def _cut_off(self) -> TimeLimitError:
        return TimeLimitError(
            f"The answer of {self.url} was cut off or is not SPARQL, so none of it is used. "
            "The server may have reached its own time limit: narrow the query, or raise that."
        )

    def _post(
        self, url: str, form: dict[str, str], accept: str, seconds: float
    ) -> tuple[httpx.Headers, bytes]:
        deadline, body = time.monotonic() + seconds, bytearray()
        timeout = httpx.Timeout(seconds, connect=_CONNECT_SECONDS)
        headers = {"Accept": accept}
        try:
            with self._client.stream("POST", url, data=form, headers=headers, timeout=timeout) as r:
                for chunk in r.iter_bytes():
                    body += chunk
                    check_size(len(body))
                    if time.monotonic() > deadline:
                        raise httpx.ReadTimeout("")
        except httpx.ReadTimeout:
            raise TimeLimitError(
                f"{url} did not answer within the time limit of {seconds:g} s. "
                f"Narrow the query, or raise the limit with {option('time_limit')}."
            ) from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise StorageError(
                f"The SPARQL server {url} is out of reach or broke off ({self._cause(error)}). "
                "The ledger is unharmed, and the index catches up when the server is back."
            ) from None
        if r.status_code == 401 and self._sign_in(r.headers.get("www-authenticate", "")):
            return self._post(url, form, accept, seconds)
        if r.status_code == 206 or "x-sql-state" in r.headers:
            raise self._cut_off()
        if not r.is_success:
            raise self._refusal(url, r.status_code, body.decode(errors="replace"))
        return r.headers, bytes(body)

    def _sign_in(self, challenge: str) -> bool:
        """Choose the scheme that the server asks for, once."""
        user, colon, password = self._secret.partition(":")
        if self._client.auth or not colon:
            return False
        scheme = httpx.DigestAuth if challenge.lower().startswith("digest") else httpx.BasicAuth
        self._client.auth = scheme(user, password)
        return True

    def _refusal(self, url: str, status: int, text: str) -> Exception:
        if status in (401, 403):
            return StorageError(
                f"{url} refuses access ({status}). Set {AUTH_VARIABLE} to USER:PASSWORD or to a "
                "token, for an account that may read and update."
            )
        if cap := re.match(r"Virtuoso \w+ Error D1CTX.* exceeded (\d+)", text):
            return LimitError(_CAPPED.format(rows=cap[1]))
        message = f"{url} answered {status}: {self._cause(text)}"
        if status not in (400, 413, 500):
            return StorageError(f"{message}. Check the address, and that the server is up.")
        error = RefusedError(f"{message}. The server's own log may say more.")
        error.status = status
        return error

    def _cause(self, cause: object) -> str:
        text = str(cause).strip().partition("\n")[0]
        if secret := self._secret.split(":", 1)[-1]:
            text = text.replace(secret, "…")
        return text[:200]


def _respell(cell: dict[str, Any]) -> None:
    if cell["type"] == "typed-literal":
        cell["type"] = "literal"
    if cell["type"] == "bnode":
        cell["value"] = f"b{cell['value'].encode().hex()}"
    elif cell.get("datatype") == _BOOLEAN:
        cell["value"] = {"1": "true", "0": "false"}.get(cell["value"], cell["value"])
    elif cell.get("datatype") == _DOUBLE:
        try:
            number = float(cell["value"])
        except ValueError:
            return
        if math.isfinite(number):
            cell["value"] = repr(number)
