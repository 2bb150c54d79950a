"""A client that another project's generator makes from the OpenAPI document."""

import importlib
import os
import subprocess
import sys
from pathlib import Path

# The generator knows no such media type, and so sends such a body as bytes.
SETTINGS = "content_type_overrides: {application/sparql-query: application/octet-stream}"


def test_it_covers_every_route_and_works(stocked, client_for, serving, write, toy, monkeypatch):
    document = client_for(stocked).get("/openapi.json")
    folder = write("openapi.json", document.text).parent
    command = "generate --path openapi.json --meta none --output-path made --fail-on-warning"
    subprocess.run(
        [sys.executable, "-m", "openapi_python_client", *command.split(), "--config"]
        + [write("settings.yaml", SETTINGS)],
        cwd=folder,
        env=os.environ | {"PATH": str(Path(sys.executable).parent)},
        check=True,
    )
    routes = [route for path in document.json()["paths"].values() for route in path.values()]
    functions = {file.stem.rstrip("_"): file for file in folder.glob("made/api/*/[a-z]*.py")}
    assert sorted(functions) == sorted(route["operationId"] for route in routes)

    monkeypatch.syspath_prepend(folder)
    made, models = map(importlib.import_module, ("made", "made.models"))
    token = stocked.create_token("program", role="analyst").token
    with serving(stocked) as url, made.AuthenticatedClient(url, token) as client:

        def send(name, *arguments, **keywords):
            module = importlib.import_module(f"made.api.{functions[name].parent.name}.{name}")
            return module.sync(*arguments, client=client, **keywords)

        where = models.Where.from_dict({"use": "cal"})
        rows = models.CreateSetRequest(analyte="glucose", where=where)
        assert send("create_set", "again", body=rows).rows == 20
        model = send("train", "m", body=models.TrainRequest(set_="again", components=1))
        assert model.status is models.ModelState.DRAFT
        assert model.rmsecv == stocked.show("model:m").rmsecv
        scan = models.PredictionRequest(axis=list(toy.axis), values=list(toy.scan(3)))
        card = send("predict", "m", body=scan)
        assert card.status is models.PredictionStatus.OK
        assert send("card", card.id).standing is models.Standing.CURRENT
        assert "no model 'other'" in send("monitor", "other").detail
