"""Which type of page a section of a workspace file becomes."""

from __future__ import annotations

import re
from enum import IntEnum
from typing import NamedTuple

from clawvm.admin.sections import Section
from clawvm.core.pages import PageType
from clawvm.harnesses import WORKSPACE_FILES


class Urgency(IntEnum):
    """The order in which sections are pinned when not all of them fit."""

    FIRST = 0
    SECOND = 1
    LAST = 2


class Verdict(NamedTuple):
    type: PageType
    why: str
    urgency: Urgency = Urgency.LAST


_VERDICTS = {
    "identity": Verdict("bootstrap", "who the agent is", Urgency.FIRST),
    "user": Verdict("preference", "about the user"),
}


def _any_of(words: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{words})\b", re.I)


_RULE_HEADING = _any_of(
    "rules?|safety|security|boundaries|critical|important|required|forbidden|polic(?:y|ies)|"
    "constraints?|principles|guidelines|conventions|style|red lines"
)
_REFERENCE_HEADING = _any_of(
    "architecture|director(?:y|ies)|structure|layout|overview|stack|key files|packages?|"
    "examples?|reference|glossary|background|appendix|details|internals|faq"
)
_USER_HEADING = _any_of("preferences?|profile")
_DIRECTIVE = _any_of("must|never|always|do not|don['\u2019]t|shall|should|avoid|forbidden|only if")
_INSTRUCTIONS_TITLE = _any_of("instructions?|prompt|playbook|guardrails|standards|conduct")
_OBLIGATION = _any_of(
    "(?:may|can) ?not|can['\u2019]t|(?:must|should)n['\u2019]t|prohibited|mandatory|"
    "not (?:allowed|permitted)|(?:is|are) required|under no circumstances|you are"
)
# Verbs that seldom open a sentence as anything but an order.
_ORDER = re.compile(
    r"(?:^|[.!?:] )\W*(?:please|be|use|keep|ask|answer|reply|respond|write|prefer|ensure|"
    r"make sure|follow|escalate|verify|confirm|refuse|greet|tell|speak|cite|treat|only)[*_]* ",
    re.I | re.M,
)


def file_kind(name: str) -> str:
    """Name a file's kind, such as `claude` for `claude.local.md`. One in a subfolder has none."""
    return "" if "/" in name else name.partition(".")[0]


def class_by_content(file: str, section: Section) -> Verdict:
    """Class a section by what it says, for a file that may hold rules whatever it is called."""
    if file_kind(file) in WORKSPACE_FILES:
        return class_section(file, section)
    if any(map(_RULE_HEADING.search, section.headings)):
        return Verdict("constraint", "headed as a rule", Urgency.FIRST)
    if any(wording.search(section.prose) for wording in (_DIRECTIVE, _OBLIGATION, _ORDER)):
        return Verdict("constraint", "worded as a rule", Urgency.SECOND)
    # The name may be like .cursorrules or support_rules.md.
    title = f"{section.title} {file.replace('_', ' ').replace('rules', ' rules')}"
    if _RULE_HEADING.search(title) or _INSTRUCTIONS_TITLE.search(title):
        return _in_instructions(section)
    if _USER_HEADING.search(" ".join((section.title, *section.headings))):
        return Verdict("preference", "about the user")
    return Verdict("evidence", "not headed or worded as a rule")


def class_as(type_: PageType, file: str, section: Section) -> Verdict:
    """Give a section the type that was asked for. Its content still says what is pinned first."""
    return Verdict(type_, "as --type says", class_by_content(file, section).urgency)


def class_section(file: str, section: Section) -> Verdict:
    """Choose the type of a section of a workspace file.

    When in doubt in a file of instructions it is a rule: a lost rule costs more than tokens.
    """
    purpose, own_heading = WORKSPACE_FILES.get(file_kind(file), ""), "".join(section.headings[-1:])
    if purpose in _VERDICTS:
        return _VERDICTS[purpose]
    if purpose == "memory" and _USER_HEADING.search(" ".join(section.headings)):
        return Verdict("preference", "about the user")
    if purpose not in ("instructions", "handbook"):
        return Verdict("evidence", "notes")
    if _RULE_HEADING.search(own_heading):
        return Verdict("constraint", "headed as a rule", Urgency.FIRST)
    if _DIRECTIVE.search(section.prose):
        return Verdict("constraint", "worded as a rule", Urgency.SECOND)
    if purpose == "handbook":
        return Verdict("evidence", "reference material")
    return _in_instructions(section)


def _in_instructions(section: Section) -> Verdict:
    if any(map(_REFERENCE_HEADING.search, section.headings)):
        return Verdict("evidence", "reference material")
    return Verdict("constraint", "instructions")
