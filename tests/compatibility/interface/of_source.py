    for node in nodes:
        if not isinstance(node, ast.Constant) or not isinstance(node.value, str | bytes):
            continue
        value = node.value if isinstance(node.value, str) else node.value.decode("latin-1")
        kind = next((kind for kind in _KINDS if re.fullmatch(_KINDS[kind], value)), None)
        if kind == "code" and (node in looked_up or value in _ENDS_OF_OTEL_VARIABLES):
            continue
        if kind:
            yield f"{kind} {value.lower() if kind == 'header' else value}", "exists"
