import httpx
import pytest

from clawvm.formats.reports import Overflow, overflow_in

SIZED, WITH_A_REPLY, UNSIZED = Overflow(9100, 8192), Overflow(9100, 7192), Overflow()
WINDOW = "This model's maximum context length is 8192 tokens"
OVERFLOWS = [
    (SIZED, "prompt is too long: 9100 tokens > 8192 maximum"),
    (SIZED, "prompt is too long: 9,100 tokens > 8,192 maximum"),
    (SIZED, "This model's maximum prompt length is 8192 but the request contains 9100 tokens."),
    (SIZED, "too many tokens: the prompt cannot exceed 8192 - received 9100."),
    (SIZED, "too many tokens: size limit exceeded by 908 tokens. The limit for this model is 8192"),
    (SIZED, "tokens to keep is greater than the context length (n_keep: 9100>= n_ctx: 8192)"),
    (SIZED, "Trying to keep the first 9100 tokens. Loaded with context length of only 8192 tokens"),
    (SIZED, "Your request exceeded model token limit: 8192 (requested: 9100)"),
    (SIZED, "The input (9100 tokens) is longer than the model's context length (8192 tokens)."),
    (SIZED, "Input length (9100 tokens) exceeds the maximum allowed length (8192 tokens)."),
    (SIZED, "prompt token count of 9100 exceeds the limit of 8192"),
    (SIZED, "request (9100 tokens) exceeds the available context size (8192 tokens)"),
    (SIZED, {"type": "exceed_context_size_error", "n_prompt_tokens": 9100, "n_ctx": 8192}),
    (SIZED, "Prompt contains 9100 tokens, too large for model with 8192 maximum context length"),
    (SIZED, f"{WINDOW}. However, your request has 9100 input tokens."),
    (
        WITH_A_REPLY,
        "`inputs` tokens + `max_new_tokens` must be <= 8192. "
        "Given: 9100 `inputs` tokens and 1000 `max_new_tokens`",
    ),
    (
        WITH_A_REPLY,
        f"{WINDOW}. However, you requested about 10100 tokens "
        "(9000 of text input, 100 of tool input, 1000 in the output).",
    ),
    (
        WITH_A_REPLY,
        f"{WINDOW}. However, you requested 10100 tokens "
        "(9000 in the messages, 100 in the functions, and 1000 in the completion).",
    ),
    (
        Overflow(8000, 7192),
        f"'max_tokens' is too large: 1000. {WINDOW} and your request has 8000 input tokens",
    ),
    (Overflow(over=908), "prompt too long; exceeded max context length by 908 tokens"),
    (UNSIZED, "Please reduce the length of the messages or completion."),
    (UNSIZED, "invalid params, context window exceeds limit (2013)"),
]
OTHER_ERRORS = [
    "ThrottlingException: Too many tokens, please wait before trying again.",
    "Request too large on tokens per minute (TPM): Limit 6000. Reduce the length of the messages.",
    {"type": "rate_limit_error", "message": "Too many tokens."},
    "max_tokens is too large: 9000. This model supports at most 4096 completion tokens.",
    "too many tokens: max tokens must be less than or equal to 4096 - received 9000.",
    f"'max_tokens' is too large: 8000. {WINDOW} and your request has 300 input tokens",
    f"{WINDOW}. However, you requested 9000 output tokens and your prompt contains 40 characters",
    f"{WINDOW}. However, you requested about 9010 tokens (10 of text input, 9000 in the output).",
    "The number of images exceeds the limit of 20",
]


@pytest.mark.parametrize(("expected", "error"), OVERFLOWS)
def test_an_overflow_is_read_with_the_sizes_that_it_gives(expected, error):
    assert overflow_in(error) == expected
    assert overflow_in({"error": {"message": error, "param": '"input"'}}) == expected


@pytest.mark.parametrize("error", OTHER_ERRORS)
def test_a_rate_limit_or_too_much_room_for_the_reply_is_no_overflow(error):
    assert overflow_in(error) is None


@pytest.mark.parametrize(
    ("status", "message", "expected"),
    [
        (413, "<html>Entity Too Large</html>", UNSIZED),
        (413, "Request too large on tokens per minute (TPM)", None),
        (429, "Too many tokens", None),
    ],
)
def test_the_status_of_an_sdks_error_counts(status, message, expected):
    from openai import APIStatusError

    response = httpx.Response(status, request=httpx.Request("POST", "http://127.0.0.1"))
    assert overflow_in(APIStatusError(message, response=response, body=None)) == expected
