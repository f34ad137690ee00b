"""Facts about what JSON Schema and OpenAPI describe."""

import json


def of_schema(path, schema, root=None, *, output=False):
    """Each object is a thing of its own, so that a new optional one may have required fields."""
    root = root or schema
    yield path, "exists"
    yield from _of_value(path, "", schema, root, output)


def of_openapi(document):
    for route, methods in document["paths"].items():
        for method, operation in methods.items():
            path = f"route {method.upper()} {route}"
            # Generated clients name their functions after it.
            yield path, f"is called {operation['operationId']}"
            for each in operation.get("parameters", ()):
                name = f"{each['in']} {each['name']}"
                yield path, f"requires {name}" if each.get("required") else f"{name} is optional"
                yield from _of_value(path, name, each["schema"], document, False)
            if body := operation.get("requestBody"):
                yield path, "requires a body" if body.get("required") else "a body is optional"
                yield from _of_content(f"{path} body", body, document, False)
            for status, response in operation["responses"].items():
                if status.startswith("2"):
                    yield path, f"answers {status}"
                    yield from _of_content(f"{path} answer", response, document, True)
                elif status == "4XX":
                    yield from _of_content("route problem", response, document, True)


def _of_content(path, message, document, output):
    for media_type, content in message.get("content", {}).items():
        yield path, f"is {media_type}"
        yield from of_schema(path, content.get("schema", {}), document, output=output)


def _of_value(path, name, schema, root, output):
    if reference := schema.get("$ref"):
        target = root
        for step in reference.split("/")[1:]:
            target = target[step]
        schema = target | {key: value for key, value in schema.items() if key != "$ref"}
    subject, inner = name or "it", f"{path} > {name}" if name else path
    kinds = schema.get("type", ())
    yield from ((path, f"{subject} may be {kind}") for kind in _listed(kinds))
    for value in schema.get("enum", [schema["const"]] if "const" in schema else ()):
        yield path, f"{subject} may be {json.dumps(value)}"
    if "default" in schema and not output:
        yield path, f"{subject} defaults to {json.dumps(schema['default'])}"
    if tags := schema.get("discriminator", {}).get("mapping"):
        for tag, reference in tags.items():
            yield from _of_value(path, f"{name}({tag})", {"$ref": reference}, root, output)
    else:
        for each in (*schema.get("anyOf", ()), *schema.get("oneOf", ()), *schema.get("allOf", ())):
            yield from _of_value(path, name, each, root, output)
    for keyword, suffix in (("items", "[]"), ("additionalProperties", "{}")):
        if isinstance(schema.get(keyword), dict):
            yield from _of_value(path, name + suffix, schema[keyword], root, output)
    for field, described in schema.get("properties", {}).items():
        if field in schema.get("required", ()):
            yield inner, f"always has {field}" if output else f"requires {field}"
        elif not output:
            yield inner, f"{field} is optional"
        yield inner, f"has {field}"
        yield from _of_value(inner, field, described, root, output)


def _listed(value):
    return [value] if isinstance(value, str) else value
