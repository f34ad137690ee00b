"""Ranking in the index by words, in small scopes and in those too large to rank whole."""

import pytest

from clawvm.core.spans import Span
from clawvm.search.by_words import WordIndex
from clawvm.search.index import Document

MANY = 3_500


def index_of(**texts):
    index = WordIndex()
    index.update(Document("user", page, "r1", text) for page, text in texts.items())
    return index


def pages(index, query, limit=5, weight=lambda _: 1):
    return [match.span.page for match in index.search(query, limit, weight)]


@pytest.fixture(scope="module")
def large():
    parcels = {f"p{n}": f"{('Parcel', 'Letter')[n % 2]} for order {n}." for n in range(2 * MANY)}
    return index_of(both="A parcel and a letter.", rare="A kestrel.", **parcels)


def test_a_match_is_the_span_of_the_passage():
    text = "Nothing here.\n" * 100 + "A kestrel.\n"
    ((_, span, *_),) = index_of(birds=text).search("kestrel", 5, lambda _: 1)
    assert span == Span("user", "birds", "r1", span.start, len(text))
    assert span.start > 0 and span.cut(text).endswith("A kestrel.\n")


def test_a_passage_that_dwells_on_a_word_beats_a_newer_one_that_mentions_it():
    index = index_of(about="Kestrels: the kestrel hovers.", aside=f"{'Other ' * 60}kestrel.")
    assert pages(index, "kestrel") == ["about", "aside"]


def test_the_filler_is_never_found():
    assert pages(index_of(birds="A kestrel."), "kestrel \ue000x \ue000") == ["birds"]


def test_an_update_that_fails_changes_nothing():
    index = index_of(birds="A kestrel.")
    with pytest.raises(UnicodeError):
        index.update([Document("user", "birds", "r2", "A heron \ud83d")])
    assert (pages(index, "kestrel"), pages(index, "heron")) == (["birds"], [])


def test_among_common_words_an_old_page_wins_by_a_rare_word_or_by_having_them_all(large):
    assert pages(large, "order parcel kestrel")[0] == "rare"
    assert pages(large, "parcel letter absent")[0] == "both"


def test_a_common_word_looks_at_few_pages_but_reads_on_past_hidden_ones(large):
    weighed = set()
    assert pages(large, "order", 1, lambda page: weighed.add(page) or 1) == [f"p{2 * MANY - 1}"]
    assert len(weighed) <= 200
    assert pages(large, "order", weight=lambda page: page == "p7") == ["p7"]


def test_a_page_gives_several_passages_with_how_much_of_the_query_each_holds():
    filler = "nothing here\n" * 60
    index = WordIndex()
    text = f"kestrel over the moor\n{filler}kestrel alone\n{filler}"
    index.update([Document("history", "m1", "", text, "survey birds")])

    both, one = index.search("kestrel moor zeppelin", 5, lambda _: 1, per_page=3)
    assert (both.words, one.words, both.title) == (2, 1, "survey birds")
    assert 0 < one.share < both.share < 2 / 3
    assert len(index.search("survey", 5, lambda _: 1, per_page=3)) == 3
