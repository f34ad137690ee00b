"""A worker's model, behind any OpenAI-compatible endpoint."""

from __future__ import annotations

from typing import Any

from clawvm.engine.endpoint import Endpoint
from clawvm.formats.plain import valid_text


class EndpointModel:
    """Asks one endpoint, and leaves it alone for a while after it fails."""

    def __init__(self, url: str, model: str, key: str | None) -> None:
        self._endpoint = Endpoint(f"{url.rstrip('/')}/chat/completions", key, "summaries")
        self._model = model

    def ready_in(self) -> float:
        return self._endpoint.ready_in()

    def answer(self, instructions: str, text: str) -> str:
        messages = [{"role": "system", "content": instructions}, {"role": "user", "content": text}]
        return self._endpoint.post({"model": self._model, "messages": messages}, _content) or ""


def _content(reply: Any) -> str:
    choice = reply["choices"][0]
    content = choice["message"]["content"]
    finished = choice.get("finish_reason") in (None, "stop")
    return valid_text(content).strip() if finished and isinstance(content, str) else ""
