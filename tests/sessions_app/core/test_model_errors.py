import pytest

from sessions_app.core.model_errors import describe_retry, explain

LIMITED = "The model's provider is limiting requests (HTTP 429)"
BODY = '{"type":"error","error":{"type":"rate_limit_error","code":429,"message":"Slow down"}}'
STACK = "\n    at throwErrorIfNotOK (file:///chunk.js:280663:24)"


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (f"API error 429: 429 {BODY} (retry 1 of 10)", f"{LIMITED}: Slow down"),
        (f"Attempt 1 failed with status 429. _ApiError: {BODY}{STACK}", f"{LIMITED}: Slow down"),
        ("429 Slow down", f"{LIMITED}: Slow down"),
        ("exceeded retry limit, last status: 429 Too Many", f"{LIMITED}: Too Many"),
        (r'{"statusCode":429,"body":"{\"message\":\"Slow down\"}"}', f"{LIMITED}: Slow down"),
        (f"code 500{STACK}", "The model's provider had an internal error (HTTP 500)"),
        ("The file has 500 lines", ""),
        ("API error 400: the prompt has 429 images", ""),
    ],
)
def test_a_providers_failure_is_explained_in_one_sentence(error, expected):
    assert explain(error) == expected


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (f"[Retry 2/10] {BODY}. Retrying in 10s...", f"(attempt 2 of 10). {LIMITED}: Slow down"),
        ("Overloaded\nattempt 3", "(attempt 3). The request to the model failed: Overloaded"),
        ("\nReconnecting... 1/5", "(attempt 1 of 5). The request to the model failed"),
    ],
)
def test_a_retry_names_its_attempt_and_its_cause(error, expected):
    assert describe_retry(error) == f"Retrying {expected}"
