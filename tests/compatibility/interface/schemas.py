"""Snapshots of JSON Schema and OpenAPI, without their prose, limits and names of models."""

import json
from functools import reduce
from operator import getitem


def of_schema(schema, root=None, *, output=False):
    """Map each type that a value may have to its shape, so that a wider union is an addition."""
    root = root or schema
    if reference := schema.get("$ref"):
        beside = {key: value for key, value in schema.items() if key != "$ref"}
        schema = reduce(getitem, reference.split("/")[1:], root) | beside

    def inner(part):
        return of_schema(part, root, output=output)

    shape = {f".{name}": inner(part) for name, part in schema.get("properties", {}).items()}
    if required := schema.get("required"):
        shape["always has" if output else "requires"] = required
    if values := schema.get("enum", [schema["const"]] if "const" in schema else ()):
        shape["values"] = values
    for keyword in ("items", "additionalProperties"):
        if isinstance(schema.get(keyword), dict):
            shape[keyword] = inner(schema[keyword])

    kinds = schema.get("type", ["object"] if "properties" in schema else ["any"] if shape else [])
    snapshot = dict.fromkeys([kinds] if isinstance(kinds, str) else kinds, shape)
    if tags := schema.get("discriminator", {}).get("mapping"):
        snapshot |= {tag: inner({"$ref": reference}) for tag, reference in tags.items()}
    else:
        for part in (*schema.get("anyOf", ()), *schema.get("oneOf", ()), *schema.get("allOf", ())):
            snapshot = _merged(snapshot, inner(part))
    if "default" in schema and not output:
        snapshot["default"] = json.dumps(schema["default"])
    return snapshot


def of_openapi(document):
    return {
        f"{method.upper()} {path}": _of_operation(operation, document)
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
    }


def _of_operation(operation, document):
    def content(message, output):
        return {
            media_type: of_schema(part.get("schema", {}), document, output=output)
            for media_type, part in message.get("content", {}).items()
        }

    inputs = {f"{each['in']} {each['name']}": each for each in operation.get("parameters", ())}
    snapshot = {name: of_schema(each["schema"], document) for name, each in inputs.items()}
    if body := operation.get("requestBody"):
        inputs["body"], snapshot["body"] = body, content(body, False)
    for status, response in operation["responses"].items():
        if status.startswith("2") or status == "4XX":
            snapshot[status] = content(response, True)
    return snapshot | {
        "id": operation["operationId"],  # Generated clients name their functions after it.
        "requires": [name for name, each in inputs.items() if each.get("required")],
    }


def _merged(first, second):
    if isinstance(first, dict):
        return first | {k: _merged(first[k], v) if k in first else v for k, v in second.items()}
    return first + second if isinstance(first, list) else second
