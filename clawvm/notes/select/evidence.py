"""Selects the calls, the lines of results and the source that a note shows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from heapq import heapify, heappop, heappush
from typing import NamedTuple

from clawvm.core.transcript import RECENT_PAGES
from clawvm.notes.extract.parts import Gist, Passage
from clawvm.notes.select import weights
from clawvm.notes.select.files import FileHistory
from clawvm.notes.select.names import MissingNames
from clawvm.notes.selection import LoneLine, PageSelection, ShownPassage
from clawvm.notes.write import costs
from clawvm.text.labels import escape

_LEAST_TOKENS = 6
_LONGEST_LONE_LINE = 160


class Offer(NamedTuple):
    """Something that a note could add of a page."""

    page: PageSelection
    item: Gist | ShownPassage | Passage | LoneLine | int | None
    """An index stands for one of its lines, and None for its call alone."""
    tokens: int
    """Without the page's label."""
    worth: float
    """Without that of its names."""
    names: Sequence[str]


class Evidence:
    """All that still holds of these pages, which are newest first, and what is taken of it."""

    def __init__(self, pages: Sequence[PageSelection], names: MissingNames) -> None:
        self._names, self._files = names, FileHistory()
        self._calls: list[Offer] = []
        self._offers: list[Offer] = []
        self._seen: set[int] = set()
        self._shown: set[str] = set()
        self._titles: set[str] = set()
        self._headed: set[tuple[int, str]] = set()
        self._taken_items: set[int] = set()
        self.taken: list[Offer] = []
        self._edited = weights.edited_file_factors(pages)
        latest: dict[int, PageSelection] = {}
        refused: set[str] = set()
        for page in pages:
            extract = page.extract
            # A result is visited just before the call that it answers.
            refused.update(extract.effects.refused)
            if extract.is_result and extract.call:
                newer = latest.get(extract.call)
                page.run_again_in = newer.number if newer else 0
                # A failure replaces no file's text.
                if not (extract.failed and extract.reads):
                    latest[extract.call] = page
            # Of an older page, the edits that came after it may no longer be among the pages.
            is_known = pages[0].number - page.number < RECENT_PAGES
            if extract.passages and is_known and not page.run_again_in:
                self._offer_passages(page, set() if extract.is_result else refused)
            if extract.is_result and not page.resident:
                self._offer_result(page, with_files=is_known)
            self._files.add(page.number, extract.effects, () if extract.is_result else refused)
            refused = set() if extract.kind == "reply" else refused

    @property
    def most_tokens(self) -> int:
        """What showing all of it would take."""
        return sum(each.tokens for each in self._offers) + sum(map(self._price, self._calls))

    @property
    def value_tokens(self) -> int:
        """What showing all the values of JSON would take."""
        values = (each for each in self._offers if each.page.extract.kind == "json")
        return sum(each.tokens for each in values if isinstance(each.item, int))

    def select_calls(self, tokens: int) -> int:
        """Gives calls their lines, with a brief outcome. Returns the tokens spent."""
        return self._select(self._calls, tokens)

    def select_rest(self, tokens: int) -> int:
        """Adds source, lines of results and more calls. Returns the tokens spent."""
        offers = [*self._offers, *(offer for offer in self._calls if not offer.page.listed)]
        left = tokens - self._select(offers, tokens - weights.tokens_for_names(tokens))
        lone = self._lone_lines(self._names.best(left // weights.TOKENS_PER_NAME))
        small = [o._replace(worth=0) for o in offers if o.item is None or type(o.item) is int]
        left -= self._select([*lone, *small], left)
        return tokens - left + self._select(offers, left)

    def _lone_lines(self, wanted: set[str]) -> Iterator[Offer]:
        """Offers the lines of source that have these names, from the newest passages that do."""
        tries = dict.fromkeys(wanted, weights.PASSAGES_PER_NAME)
        for page, item, *_ in self._offers:
            if not isinstance(item, Passage | ShownPassage):
                continue
            passage = item if isinstance(item, Passage) else item.passage
            if found := wanted.intersection(passage.names):
                yield from _lines_with(found, page, passage, item.text)
                for name in found:
                    tries[name] -= 1
                wanted -= {name for name in found if not tries[name]}

    def _offer_passages(self, page: PageSelection, refused: set[str]) -> None:
        extract, files, seen = page.extract, self._files, self._seen
        worth = weights.line_worth(page)
        for passage in extract.passages:
            path, marks = passage.path, set(passage.marks)
            if path in refused or files.is_gone(path):
                continue
            if path not in page.changed and (later := files.later(path, extract.title)):
                page.changed[path] = later
            new = marks - seen
            outdated = files.outdated(passage) if path in page.changed else None
            lines = len(new - outdated[0]) if outdated else len(new)
            # A short edit has no marks, but nothing else shows its new text.
            lines = lines or (not marks and not extract.is_result and not outdated)
            # A diff mostly repeats the edits that made it.
            if not lines or (extract.kind == "diff" and 2 * len(new) < len(marks)):
                continue
            seen |= new
            if not page.resident:
                shown = files.current(passage) if outdated and any(outdated) else passage
                utility = worth * lines * self._edited.get(path, 1)
                self._offers.append(
                    Offer(page, shown, passage.tokens + costs.RANGE, utility, passage.names)
                )

    def _offer_result(self, page: PageSelection, *, with_files: bool) -> None:
        extract, reads = page.extract, page.extract.reads
        if page.run_again_in and not extract.failed:
            return
        if reads is not None and not (extract.passages or extract.failed):
            texts = [gist.text for gist in extract.gists], [line.text for line in extract.lines]
            if later := self._files.later(reads, " ".join([extract.title, *texts[0], *texts[1]])):
                page.changed[reads] = later
        is_gone = reads is not None and (not with_files or self._files.is_gone(reads))
        gists, lines = ((), ()) if page.run_again_in or is_gone else (extract.gists, extract.lines)
        if not (gists or lines or extract.failed) and extract.title in self._titles:
            return  # One more edit of the same file says nothing new.
        self._titles.add(extract.title)
        first: Gist | int | None = None
        if gists and gists[0].resolution == "full" and gists[0].tokens <= weights.BRIEF_TOKENS:
            first, gists = gists[0], ()
        elif any(line.tells for line in lines):
            first = max(range(len(lines)), key=lambda at: lines[at].tells)
        told = first if isinstance(first, Gist) else None if first is None else lines[first]
        tokens, names = (told.tokens, told.names) if told else (0, ())
        self._calls.append(Offer(page, first, tokens, weights.call_worth(page), names))
        for gist, worth in zip(gists, weights.gist_worths(page), strict=False):
            self._offers.append(Offer(page, gist, gist.tokens, worth, gist.names))
        self._offers += (
            Offer(page, at, line.tokens, weights.result_line_worth(page, line), line.names)
            for at, line in enumerate(lines)
        )

    def _select(self, offers: Sequence[Offer], tokens: int) -> int:
        """Takes offers by worth per token. Each name counts once, so worths fall as it goes."""
        queue = [(-self._density(offer), at) for at, offer in enumerate(offers)]
        heapify(queue)
        left = tokens
        while queue and left >= _LEAST_TOKENS:
            offer = offers[at := heappop(queue)[1]]
            if (price := self._price(offer)) > left or self._is_shown(offer):
                continue
            if (density := self._density(offer)) <= 0:
                continue
            if queue and density < -queue[0][0] * weights.CLOSE_ENOUGH:
                heappush(queue, (-density, at))
            else:
                self._take(offer)
                left -= price
        return tokens - left

    def _density(self, offer: Offer) -> float:
        names, page = self._names, offer.page
        worth, heading = offer.worth + names.worth(offer.names), self._heading(offer)
        if heading and not page.listed:
            worth += names.worth(page.extract.title_names)
        # Others of the same page will share the heading.
        shared = offer.item is not None and not isinstance(offer.item, Gist)
        return worth / max(1, offer.tokens + heading * (weights.HEADING_SHARE if shared else 1))

    def _price(self, offer: Offer) -> int:
        gist = offer.page.gist
        replaced = gist.tokens if gist and isinstance(offer.item, Gist) else 0
        return offer.tokens + self._heading(offer) - replaced

    def _heading(self, offer: Offer) -> int:
        page, item = offer.page, offer.item
        if isinstance(item, Passage | ShownPassage | LoneLine):
            path = (item.passage if isinstance(item, ShownPassage) else item).path
            if (page.number, path) in self._headed:
                return 0
            return costs.file_heading(page, path, scattered=isinstance(item, LoneLine))
        key = page.extract.lines[item].key if isinstance(item, int) else ""
        opens_key = bool(key) and (page.number, key) not in self._headed
        return (0 if page.listed else costs.label(page)) + costs.JSON_KEY * opens_key

    def _is_shown(self, offer: Offer) -> bool:
        page, item = offer.page, offer.item
        if isinstance(item, Gist):
            return page.gist is not None and page.gist.tokens >= item.tokens
        if isinstance(item, int):
            return item in page.lines or (
                page.listed and page.extract.lines[item].text in self._shown
            )
        if item is None:
            return page.listed or page.has_source
        return id(item) in self._taken_items

    def _take(self, offer: Offer) -> None:
        page, item = offer.page, offer.item
        if isinstance(item, Passage | ShownPassage):
            shown = (
                item if isinstance(item, ShownPassage) else ShownPassage(item, escape(item.text))
            )
            page.passages.append(shown)
            self._headed.add((page.number, shown.passage.path))
        elif isinstance(item, LoneLine):
            page.lone_lines.append(item)
            self._headed.add((page.number, item.path))
        else:
            page.listed = True
            if isinstance(item, Gist):
                page.gist = item
            elif item is not None:
                page.lines.add(item)
                self._shown.add(page.extract.lines[item].text)
                self._headed.add((page.number, page.extract.lines[item].key))
        self._names.show([*offer.names, *page.extract.title_names])
        self._taken_items.add(id(item))
        self.taken.append(offer)


def _lines_with(
    wanted: set[str], page: PageSelection, passage: Passage, current: str
) -> Iterator[Offer]:
    lines = [line.strip() for line in passage.text.split("\n")]
    per_char = passage.tokens / sum(len(line) + 1 for line in lines)
    for number, line in enumerate(lines, passage.first):
        names = [name for name in passage.names if name in line]
        if len(line) <= _LONGEST_LONE_LINE and not wanted.isdisjoint(names) and line in current:
            tokens = 1 + int(len(line) * per_char)
            yield Offer(page, LoneLine(passage.path, number, line), tokens, 0, names)


def take_back(offer: Offer) -> None:
    """Undoes the last offer that was taken of its page."""
    page, item = offer.page, offer.item
    if isinstance(item, Passage | ShownPassage | LoneLine):
        (page.lone_lines if isinstance(item, LoneLine) else page.passages).pop()
        return
    if isinstance(item, Gist):
        page.gist = None
    elif item is not None:
        page.lines.discard(item)
    page.listed = bool(page.gist or page.lines)
