"""The recorded cases, against a list of known failures that may only shrink."""

import functools

import pytest

from harness.conform import known_failures
from harness.conform.cases import FOLDER, run_topic, topic_files

TOPICS = [path.stem for path in topic_files()]


@pytest.fixture(scope="module")
def outcomes(debug_binary, server):
    @functools.cache
    def of(topic):
        try:
            results = run_topic(debug_binary, server.url, FOLDER / f"{topic}.jsonl")
        finally:
            assert server.daemon.running, f"the server died:\n{server.log_text()[-4000:]}"
        assert results
        return results

    return of


@pytest.mark.parametrize("topic", TOPICS)
def test_exactly_the_listed_cases_fail(outcomes, topic):
    listed = {key for key in known_failures.read() if key.startswith(f"{topic}:")}
    failures = {outcome.key: outcome for outcome in outcomes(topic) if not outcome.passed}
    if unlisted := [str(failure) for key, failure in failures.items() if key not in listed]:
        pytest.fail(f"{len(unlisted)} unlisted cases fail:\n" + "\n".join(unlisted[:20]), pytrace=False)
    assert not listed - failures.keys(), "these no longer fail: run `compat-tests/conform prune`"


def test_every_listed_topic_exists():
    assert {key.partition(":")[0] for key in known_failures.read()} <= set(TOPICS)


@pytest.mark.parametrize("topic", ["select", "subqueries", "set-operations", "literals-and-types", "arithmetic"])
def test_nine_in_ten_core_cases_pass(outcomes, topic):
    passed = [outcome.passed for outcome in outcomes(topic)]
    assert sum(passed) / len(passed) >= 0.9
