"""Joins the passages that were found by words with those that were found by meaning."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from clawvm.search.index import RankedPassage

# What the nearest passage gains, as a share of the best score by words. Adding scores found more
# of LoCoMo's answers than adding reciprocal ranks did, and it keeps the scale of the words' scores.
_MEANING_WEIGHT = 0.7
# Below this share of the query, the best match by words may be chance, so meaning counts for more.
_WEAK_SHARE = 0.25
_WEIGHT_BESIDE_WEAK = 1.2


def fuse(
    by_words: Sequence[RankedPassage], by_meaning: Sequence[RankedPassage], per_page: int
) -> list[RankedPassage]:
    """Return both kinds in one order, at most `per_page` of any page.

    The scores of `by_meaning` run from 0 to 1.
    """
    best = max(by_words, key=lambda each: each.score, default=None)
    weak = max((each.share for each in by_words), default=0) < _WEAK_SHARE
    scale = (best.score if best else 1) * (_WEIGHT_BESIDE_WEAK if weak else _MEANING_WEIGHT)
    fused = {each.span: each for each in by_words}
    for near in by_meaning:
        same = fused.get(near.span, near._replace(score=0))
        fused[near.span] = same._replace(score=same.score + scale * near.score, close=near.close)
    taken: Counter[str] = Counter()
    ranked = []
    for each in sorted(fused.values(), key=lambda each: -each.score):
        taken[each.span.name] += 1
        if taken[each.span.name] <= per_page:
            ranked.append(each)
    return ranked
