"""A harness's own compactions, as a replay sees them."""

from clawvm.harnesses.transcripts import read_transcript
from clawvm.replay.comparison import Comparison
from tests.support.log_writers import ClaudeLog, save


def test_clearing_old_results_drops_only_those_and_breaks_the_cache_there(tmp_path):
    log = ClaudeLog()
    log.user("Go.")
    log.read("a", "name_cleared")
    log.read("b", "name_kept")
    log.add(
        "system", subtype="microcompact_boundary", microcompactMetadata={"compactedToolIDs": ["a"]}
    )
    log.read("c", "Done.", names="name_cleared name_kept")
    comparison = Comparison(read_transcript(save(tmp_path / "log.jsonl", log)))
    assert [fact.text for fact in comparison.compactions[0].dropped] == ["name_cleared"]
    first, second, third = comparison.requests
    assert first.tokens < third.cached_tokens < second.tokens
