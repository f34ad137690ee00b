"""Lists what ClawVM knows of each provider. The comment on a fact names its source.

A format does not tell which provider is behind it, so most facts are used for all of them.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple


class ImageRate(NamedTuple):
    """How an image is billed: a token for each square patch, after it is scaled down to fit."""

    patch: int
    longest_side: int
    most_tokens: int


class Billing(NamedTuple):
    """How media is billed."""

    image: tuple[ImageRate, ...]
    """An image counts at the dearest of these."""
    pdf_page: int
    """For the text and the picture of one page."""
    by_detail: Mapping[str, ImageRate] = {}
    audio_second: int = 0


class Profile(NamedTuple):
    """One provider's facts. An empty one is not known, or does not apply."""

    most_tools: int = 0
    cache_mark: str = ""
    most_marks: int = 0
    """The limit on cache marks, for a provider that caches only where it is told to."""
    no_mark_with: Mapping[str, object] = {}
    """The fields of a message or a tool, each with a value, beside which a mark is refused."""
    call_id: str = ""
    """A pattern for a call's id, where it must also be unique in a request."""
    must_return: tuple[str, ...] = ()
    """Fields of a reply or of its calls without which the next request is refused."""
    unfinished: Mapping[str, tuple[str, ...]] = {}
    """For each field that says how a reply ended, the values for refused, failed or cut off."""
    overflow: tuple[str, ...] = ()
    """Patterns for an error that says that the request is too long."""
    sizes: tuple[str, ...] = ()
    """Patterns for the numbers in such an error. `<name>` stands for one: `input`, `output`, their
    `total`, the `limit`, or how far the request is `over` it."""
    throttled: tuple[str, ...] = ()
    """Patterns for a rate limit, which can read like an overflow."""
    reply_too_long: tuple[str, ...] = ()
    """Patterns for an error that blames the room asked for the reply."""


# Anthropic's vision guide, for Claude 4.7 and later. Its PDF guide gives 1,500 to 3,000 tokens
# for a page's text, and the page's picture comes on top.
ANTHROPIC_BILLING = Billing(
    image=(ImageRate(patch=28, longest_side=2_576, most_tokens=4_784),), pdf_page=4_000
)
OPENAI_BILLING = Billing(
    # OpenAI's vision guide, for GPT-5.5 and later, which take `auto` for `original`.
    image=(ImageRate(patch=32, longest_side=6_000, most_tokens=10_000),),
    by_detail={"high": ImageRate(32, 2_048, 2_500), "low": ImageRate(32, 512, 256)},
    # Its file guide: a page's text and its picture. It gives no figure, so this is our estimate.
    pdf_page=2_000,
    # Gemini's token guide. OpenAI bills 10, and the format does not tell the two apart.
    audio_second=32,
)
# Gateways and the framework adapters reach Claude in the chat format too.
CHAT_BILLING = OPENAI_BILLING._replace(image=OPENAI_BILLING.image + ANTHROPIC_BILLING.image)

# Wordings are the providers' own errors. Those with no other source are as pi's `overflow.ts`
# and users' reports quote them.
PROFILES: Mapping[str, Profile] = {
    "openai": Profile(
        most_tools=128,  # Its error `array_above_max_length`, on Chat Completions.
        cache_mark="prompt_cache_breakpoint",  # Its SDK's content parts.
        call_id=r"(?s).{1,64}",  # Its error `string_above_max_length`, on Responses.
        # Its SDK's `Choice`; and `Response`, whose items have a status too.
        unfinished={
            "finish_reason": ("length", "content_filter"),
            "status": ("incomplete", "failed", "cancelled"),
        },
        overflow=(
            "context[_ ]length[_ ]exceeded",
            "maximum context length",
            "exceeds? (the )?(available )?context (limit|window|size)",
            "exceed the configured limit",
        ),
        sizes=(
            "(?:length is|limit of) <limit>.*?resulted in <input>",
            r"length is <limit>.*?\(<input> in the messages, <output> in the completion",
            r"length is <limit>.*?requested <total>.*?<output> (?:in|for) the completion",
        ),
        throttled=("rate[_ -]?limit", "too many requests", r"tokens per (min|hour|day)", "quota"),
        reply_too_long=(r"max_\w*tokens\W{0,3} is too large",),
    ),
    "anthropic": Profile(
        cache_mark="cache_control",  # Its prompt caching guide, as is the limit.
        most_marks=4,
        # Its SDK's `BetaMessageParam`; and its error, as CLIProxyAPI's issue 4561 quotes it.
        no_mark_with={"clear_at": "next_user_message", "defer_loading": True},
        call_id=r"[A-Za-z0-9_-]+",  # Its error for `tool_use.id`.
        # Those on which its SDK's tool runner runs no calls.
        unfinished={
            "stop_reason": (
                "max_tokens",
                "model_context_window_exceeded",
                "refusal",
                "schema_enforcement_failed",
                "server_timeout",
            )
        },
        overflow=("prompt is too long", "request_too_large"),
        sizes=("<input> tokens > <limit>", r"<input> \+ <output> > <limit>"),
    ),
    "bedrock": Profile(
        overflow=("input is too long",), throttled=("throttling", "wait before trying again")
    ),
    "cohere": Profile(
        overflow=("too many tokens",),
        sizes=(
            "cannot exceed <limit> - received <input>",
            "exceeded by <over> tokens(?:.*?limit for this model is <limit>)?",
        ),
        reply_too_long=("max.tokens must be less than",),
    ),
    "copilot": Profile(
        overflow=(r"token count of \d+ exceeds the limit", "max_prompt_tokens_exceeded"),
        sizes=("count of <input> exceeds the limit of <limit>",),
    ),
    "deepseek": Profile(
        must_return=("reasoning_content",),  # Its guide to thinking mode. Even if it is empty.
        unfinished={"finish_reason": ("insufficient_system_resource",)},  # Its API reference.
    ),
    "gemini": Profile(
        must_return=("extra_content",),  # On a call. Its guide to thought signatures.
        overflow=("input token count.{0,40}exceeds",),
        sizes=(r"count \(<input>\).*?allowed \(<limit>\)",),
    ),
    "groq": Profile(overflow=("reduce the length of the messages",)),
    "kimi": Profile(
        must_return=("reasoning_content",),  # Its guide to thinking models.
        overflow=("exceeded model token limit",),
        sizes=(r"token limit: <limit> \(requested: <total>\)",),
    ),
    "llama.cpp": Profile(
        overflow=("exceed_context_size_error",),
        sizes=(
            r"\(<input> tokens\) exceeds the available context size \(<limit>",
            r"n_prompt_tokens\W+<input>\W+n_ctx\W+<limit>",
        ),
    ),
    "lm studio": Profile(
        overflow=("greater than the context length", "context length of only"),
        sizes=(
            "n_keep: <input> ?>= n_ctx: <limit>",
            "keep the first <input> tokens.*?length of only <limit>",
        ),
    ),
    "minimax": Profile(overflow=("context window exceeds limit",)),
    "mistral": Profile(
        unfinished={"finish_reason": ("model_length",)},  # Its SDK's `FinishReason`.
        sizes=("contains <input> tokens.*?model with <limit> maximum",),
    ),
    "ollama": Profile(
        overflow=("prompt too long", "input length exceeds (the )?context length"),
        sizes=("context length by <over> tokens",),
    ),
    "openrouter": Profile(
        must_return=("reasoning_details",),  # Its guide to reasoning tokens.
        unfinished={"finish_reason": ("error",)},  # Its API reference.
        sizes=("length is <limit>.*?requested about <total> tokens(?:.*?<output> in the output)?",),
    ),
    "sglang": Profile(
        overflow=(
            r"longer than the model\W+s context length",
            r"input length \(\d+ tokens\) exceeds",
        ),
        sizes=(
            r"\(<input> tokens\) (?:is longer than|exceeds) the .{0,30}length \(<limit>",
            "length of <limit>.*?<input> tokens from the input.*?<output> tokens for the",
        ),
    ),
    "together": Profile(
        overflow=(r"tokens \+ `max_new_tokens` must be",),
        sizes=("must be <= <limit>.*?<input> `inputs` tokens and <output> `max_new",),
    ),
    "vllm": Profile(
        overflow=("context length is only", "longer than the maximum model length"),
        sizes=(
            "too large: <output>.*?length is <limit>.*?has <input> input",
            "length is <limit>.*?has <input> input",
            "passed <input> input tokens and requested <output> output.*?is only <limit>",
            r"\(length <input>\) is longer than the maximum model length of <limit>",
            # The input that it gives here is only a lower bound.
            "length is <limit>.*?requested <output> output tokens",
        ),
    ),
    "xai": Profile(
        overflow=("maximum prompt length is",),
        sizes=("prompt length is <limit>.*?contains <input>",),
    ),
}
OPENAI, ANTHROPIC = PROFILES["openai"], PROFILES["anthropic"]

MUST_RETURN = frozenset(field for each in PROFILES.values() for field in each.must_return)
