"""A small simulated laboratory, and clients that keep its servers busy."""

import itertools
import threading
import time

import httpx
import msgspec
import numpy as np

# Hours of work in little memory.
ENDLESS_QUERY = """SELECT (COUNT(*) AS ?n) { ?s ?p ?o . ?a ?b ?c
    FILTER EXISTS { ?d ?e ?f FILTER(SHA1(CONCAT(STR(?o), STR(?c), STR(?f))) = "") } }"""


def simulated(rows, channels=200, seed=0):
    """Return an axis, spectra with one band that follows glucose, and the glucose."""
    random = np.random.default_rng(seed)
    axis, glucose = np.linspace(400, 1800, channels), random.uniform(1, 9, rows)
    bands = np.exp(-(((axis - np.array([[1125], [850]])) / 40) ** 2))
    amounts = np.column_stack([glucose, random.uniform(0, 3, rows)])
    return axis, 1 + amounts @ bands + random.normal(0, 0.02, (rows, channels)), glucose


def stock(workspace, channels=200):
    """Give a workspace lineage, 24 spectra in 6 batches, and the trained model `glucose`."""
    axis, spectra, glucose = simulated(24, channels)
    rows = [["id", "batch", "glucose [g/L]", *axis.tolist()]]
    rows += [[f"S{n}", f"B{n % 6}", glucose[n], *spectra[n].tolist()] for n in range(24)]
    table, lineage = workspace.directory / "spectra.csv", workspace.directory / "lineage.csv"
    table.write_text("\n".join(",".join(map(str, row)) for row in rows))
    batches = "".join(f"B{n},batch,WCB\n" for n in range(6))
    lineage.write_text(f"id,kind,parent\nWCB,cell_bank,\n{batches}")
    workspace.import_lineage(lineage)
    workspace.import_spectra(table, technique="raman", axis_unit="cm-1")
    workspace.create_set("calibration", analyte="glucose")
    workspace.train("glucose", set="calibration", preprocess="savgol(5,2,0)", components=2)
    return workspace


class Probes:
    """Threads that post spectra as probes do: on a failure, again with the same key elsewhere."""

    def __init__(self, urls, token, count, channels=200):
        self.acknowledged, self.failures, self.surprises = {}, 0, []
        self._urls, self._token, self._stop = urls, token, threading.Event()
        self._axis, self._spectra, _ = simulated(count, channels, seed=1)
        self._threads = [threading.Thread(target=self._run, args=(n,)) for n in range(count)]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        for thread in self._threads:
            thread.join()

    def _run(self, probe):
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        with httpx.Client(headers=headers, timeout=45) as client:
            for number in itertools.count():
                values = self._spectra[probe] + number * 1e-6
                body = {"axis": self._axis, "axis_unit": "cm-1", "values": values}
                key = f"{id(self)}-{probe}-{number}"
                if self._stop.is_set() or not self._deliver(client, probe, key, _encode(body)):
                    return

    def _deliver(self, client, probe, key, body):
        deadline = time.monotonic() + 45
        for turn in itertools.count(probe):
            url = f"{self._urls[turn % len(self._urls)]}/models/glucose/predictions"
            try:
                response = client.post(url, content=body, headers={"Idempotency-Key": key})
            except httpx.TransportError:
                response = None
            if response is not None and response.is_success:
                self.acknowledged[key] = _decode(response.content).id
                return True
            if time.monotonic() > deadline or (
                response is not None and response.status_code != 503
            ):
                self.surprises.append(response and response.text)
                return False
            self.failures += 1
            time.sleep(0.05)
        return False


class _Card(msgspec.Struct):
    id: str


_encode = msgspec.json.Encoder(enc_hook=np.ndarray.tolist).encode
_decode = msgspec.json.Decoder(_Card).decode
