"""Facts that only the source's string constants show: codes, variables and headers."""

import ast
import re

_KINDS = {
    "variable": r"CLAWVM_[A-Z_]*[A-Z]",
    "header": r"(?i)x-clawvm-[a-z-]*[a-z]",
    # Other single words in capitals are Redis commands.
    "code": r"(?!OTEL_)[A-Z]+(_[A-Z]+)+|ERROR|UNAUTHENTICATED|UNLISTED",
}
_ENDS_OF_OTEL_VARIABLES = {"SDK_DISABLED", "TRACES_EXPORTER"}


def of_source(text):
    nodes = list(ast.walk(ast.parse(text)))
    # A table that looks a code up does not show that anything still gives it.
    looked_up = {key for node in nodes if isinstance(node, ast.Dict) for key in node.keys}
    for node in nodes:
        if not isinstance(node, ast.Constant) or not isinstance(node.value, str | bytes):
            continue
        value = node.value if isinstance(node.value, str) else node.value.decode("latin-1")
        kind = next((kind for kind in _KINDS if re.fullmatch(_KINDS[kind], value)), None)
        if kind == "code" and (node in looked_up or value in _ENDS_OF_OTEL_VARIABLES):
            continue
        if kind:
            yield f"{kind} {value.lower() if kind == 'header' else value}", "exists"
