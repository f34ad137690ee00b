"""Checks of a request that others wrote: the SDKs' request types, and Mistral's validator."""

from functools import cache
from typing import get_type_hints

from anthropic.types.beta.message_create_params import MessageCreateParamsBase
from mistral_common.exceptions import MistralCommonException
from mistral_common.protocol.instruct.request import ChatCompletionRequest
from mistral_common.protocol.instruct.validator import ValidationMode, get_validator
from mistral_common.tokens.tokenizers.base import TokenizerVersion
from openai.types.chat.completion_create_params import CompletionCreateParamsBase
from openai.types.responses.response_create_params import ResponseCreateParamsBase
from pydantic import TypeAdapter, ValidationError
from pydantic_core import SchemaValidator

REQUEST_TYPES = {
    "openai": CompletionCreateParamsBase,
    "anthropic": MessageCreateParamsBase,
    "responses": ResponseCreateParamsBase,
}
# The first version that takes other providers' call ids.
MISTRAL = get_validator(TokenizerVersion.v13, ValidationMode.serving)


def _eager(schema):
    """pydantic checks an `Iterable` only as it is read, so make each one a list."""
    if isinstance(schema, list | tuple):
        return type(schema)(map(_eager, schema))
    if not isinstance(schema, dict):
        return schema
    schema = {key: _eager(value) for key, value in schema.items()}
    return schema | {"type": "list"} if schema.get("type") == "generator" else schema


@cache
def _field_validator(format, field):
    annotation = get_type_hints(REQUEST_TYPES[format])[field]
    return SchemaValidator(_eager(TypeAdapter(annotation).core_schema))


def type_errors(format, field, value):
    """Where a field's value is not of the SDK's type, or holds a key that the SDK does not know."""
    try:
        _field_validator(format, field).validate_python(value, strict=True, extra="forbid")
    except ValidationError as error:
        return {
            (each["type"], *(step for step in each["loc"] if isinstance(step, str)))
            for each in error.errors()
        }
    return set()


def _parts(request):
    """Each message, tool and system block, as a field's value that holds nothing else."""
    for field, value in request.items():
        if isinstance(value, list):
            yield from ((field, [item]) for item in value)
        elif value:
            yield field, value


class OutsideChecks:
    """Checks one session's requests. `whole` is the caller's own request, with all its history."""

    def __init__(self, format, whole):
        self.format = format
        self.passed_mistral = 0
        # Harnesses stray from the types, as Codex does with items that have no id.
        self._callers_errors = {frozenset(type_errors(format, *part)) for part in _parts(whole)}
        self._checked, self._tools = {}, None

    def check(self, request, history):
        self.check_types(request)
        if self.format == "openai":
            self.check_mistral(request, history)

    def check_types(self, request):
        """No part strays from its type, except as one of the caller's did."""
        for place, (field, value) in enumerate(_parts(request)):
            if self._checked.get(place) != (field, value):
                errors = type_errors(self.format, field, value)
                excused = not errors or any(errors <= each for each in self._callers_errors)
                assert excused, f"not the SDK's type for {field}: {str(value)[:600]}"
                self._checked[place] = field, value

    def check_mistral(self, request, history):
        """Mistral takes the request, if it takes the history."""
        # The tools' schemas are slow to check, and seldom change.
        tools = request.get("tools") if request.get("tools") != self._tools else None
        self._tools = request.get("tools")
        if refusal := mistral_refusal(request["messages"], tools):
            assert mistral_refusal(history), f"Mistral refuses only our request: {refusal}"
        else:
            self.passed_mistral += 1


def mistral_refusal(messages, tools=None):
    try:
        MISTRAL.validate_request(ChatCompletionRequest.from_openai(messages, tools, model="any"))
    except (MistralCommonException, ValueError) as error:
        return repr(error)
    return None
