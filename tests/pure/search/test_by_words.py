"""Ranking in the index by words, in small scopes and in those too large to rank whole."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clawvm.core.spans import Span
from clawvm.search import row_sets
from clawvm.search.by_words import WordIndex
from clawvm.search.index import Document
from clawvm.text.words import stems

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


def test_a_word_that_nothing_holds_hides_no_match():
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


def test_an_old_page_wins_by_a_common_word_alone_if_it_dwells_on_it():
    notes = {f"p{n}": f"Invoice {n} was filed with the others." for n in range(MANY)}
    assert pages(index_of(old="Invoice, an invoice.", **notes), "invoice", 1) == ["old"]


@pytest.mark.parametrize(
    ("written", "typed"),
    [
        ("Łódź", "lodz"),
        ("Tromsø", "tromso"),
        ("İSTANBUL", "istanbul"),
        ("Diyarbak\u0131r", "DIYARBAKIR"),
        ("ΟΔΥΣΣΕΥΣ", "Οδυσσεύς"),
        ("ёлка", "елка"),
        ("Straße", "STRASSE"),
        ("Cafe\u0301", "café"),
    ],
)
def test_a_word_is_found_whatever_its_case_or_accents(written, typed):
    assert pages(index_of(it=written, other="Nothing."), typed) == ["it"]
    assert pages(index_of(it=typed, other="Nothing."), written) == ["it"]
    assert stems(written) == stems(typed)


def test_a_mark_that_makes_another_word_is_kept():
    assert pages(index_of(school="がっこう", cuckoo="かっこう"), "がっ") == ["school"]


def test_a_message_gains_from_the_words_of_its_own_neighbours():
    said = {"a": ["We hiked.", "It was Norway."], "b": ["We hiked."], "c": ["", "It was Norway."]}
    index = WordIndex()
    for session, texts in said.items():
        numbered = enumerate(texts, 1)
        index.update(Document("remembered", f"m{n}", "", text, "", session) for n, text in numbered)
    found = index.search("hiked Norway", 4, lambda _: 1)
    assert [each.span.session for each in found[:2]] == ["a", "a"]
    assert found[1].score > found[2].score


def test_results_do_not_depend_on_how_the_index_was_built():
    documents = [
        Document("remembered", f"m{n}", "", f"parcel {'letter' * (n % 7 == 0)}", "", session)
        for n in range(1, 60)
        for session in "abc"
    ]
    direct, roundabout = WordIndex(), WordIndex()
    direct.update(sorted(documents, key=lambda each: each.session, reverse=True))
    roundabout.update([Document("remembered", "m1", "", "letter", "", "gone"), *documents[:50]])
    roundabout.search("parcel letter", 5, lambda _: 1)
    roundabout = WordIndex.load(roundabout.dump())
    roundabout.update([*documents[50:], Document("remembered", "m1", "", None, "", "gone")])
    for query in ("parcel", "parcel letter"):
        assert roundabout.search(query, 9, lambda _: 1) == direct.search(query, 9, lambda _: 1)


@given(st.lists(st.tuples(st.integers(0, 2**40), st.integers(1, 50))), st.integers(1, 12))
def test_the_rough_sum_picks_the_rows_with_the_highest_sums(weighted, count):
    sums = [sum(weight for rows, weight in weighted if rows >> row & 1) for row in range(41)]
    above, tied = row_sets.best(row_sets.between(0, 41), row_sets.add_up(weighted), count)
    cut = sorted(sums)[-count]
    assert above == row_sets.rows_of([row for row in range(41) if sums[row] > cut])
    assert tied == row_sets.rows_of([row for row in range(41) if sums[row] == cut])
