"""Naming the parts of the OpenAPI document, from which a generated client takes its class names."""

from typing import Any, get_args

from spectrail.workflows.views.records import ModelState, PredictionStatus, Status

_STATUSES = {
    get_args(ModelState): "ModelState",
    get_args(PredictionStatus): "PredictionStatus",
    get_args(Status): "Standing",
}


def class_name(name: str) -> str:
    return name.title().replace("_", "")


def with_named_parts(document: dict[str, Any]) -> dict[str, Any]:
    """Return it with each request body, list of choices and `where` as one component."""
    parts: dict[str, Any] = {}

    def shared(names: list[str], schema: dict[str, Any]) -> dict[str, Any]:
        taken = document["components"]["schemas"]
        name = next(n for n in names if n not in taken and parts.setdefault(n, schema) == schema)
        return {"$ref": f"#/components/schemas/{name}"}

    def named(node: Any, owner: str, field: str) -> Any:
        if isinstance(node, list):
            return [named(item, owner, field) for item in node]
        if not isinstance(node, dict):
            return node
        if "enum" in node or (field == "where" and node.get("type") == "object"):
            name = _STATUSES.get(tuple(node.get("enum", ())), class_name(field))
            about = {key: node[key] for key in ("title", "default", "description") if key in node}
            bare = {key: value for key, value in node.items() if key not in about}
            return shared([name, owner + name], bare) | about
        owner = class_name(node["operationId"]) if "operationId" in node else owner
        field = node["name"] if "in" in node else field
        inner = {key: named(v, owner, field) for key, v in node.items() if key != "properties"}
        if "properties" in node:
            title = node.get("title", owner)
            inner["properties"] = {k: named(v, title, k) for k, v in node["properties"].items()}
        body = inner.get("schema", {})
        if body.get("title", "").endswith(("Request", "Problem")):
            inner["schema"] = shared([body["title"]], body)
        return inner

    result: dict[str, Any] = named(document, "", "")
    result["components"]["schemas"] |= parts
    return result
