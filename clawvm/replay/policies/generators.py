"""Seeded workloads: the paper's four families and three adversarial loads, as it describes them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from random import Random

from clawvm.core.pages import PageType, Resolution
from clawvm.replay.policies.workload import Boundary, Workload, WorkloadPage, WorkloadTurn

BUDGETS = (120, 180, 240, 300, 380, 500)
TURNS = 40

_POINTER_TOKENS = 2
_NEEDS: tuple[Resolution, ...] = ("structured", "compressed", "full")
_STANDING = ("identity", "rules", "style")


def evidence_heavy(seed: int = 0) -> Workload:
    """Generate a new result every third turn, much going back to old ones, and one compaction."""
    random, pages = Random(seed), [*_standing(), _plan("plan")]
    results: list[str] = []
    turns = []
    for number in range(TURNS):
        new = [_page(random, f"result-{number}", "evidence")] if number % 3 == 0 else []
        pages += new
        results += _ids(new)
        boundary: Boundary | None = "compact" if number == TURNS // 2 else None
        turns.append(_turn(random, new, results, uses=2, repeats=0.3, boundary=boundary))
    return Workload("evidence-heavy", pages, turns)


def interruption(seed: int = 0) -> Workload:
    """Generate two tasks that displace each other every five turns, compacting every twelve."""
    random, pages = Random(seed), [*_standing(), _plan("plan-0"), _plan("plan-1")]
    tasks: tuple[list[str], list[str]] = ([], [])
    turns = []
    for number in range(TURNS):
        task, step = number // 5 % 2, number % 5
        new = []
        if step == 0:
            new.append(_page(random, f"message-{number}", "conversation"))
        elif step == 2:
            new.append(_page(random, f"result-{number}", "evidence"))
        pages += new
        tasks[task].extend(_ids(new))
        boundary: Boundary | None = "compact" if number % 12 == 11 else None
        turns.append(_turn(random, new, tasks[task], plan=f"plan-{task}", boundary=boundary))
    return Workload("interruption", pages, turns)


def lifecycle(seed: int = 0) -> Workload:
    """Generate frequent notes, and a boundary every five turns: two compactions, then a reset."""
    boundaries: dict[int, Boundary] = {
        number: "compact" if number % 15 else "reset" for number in range(5, TURNS, 5)
    }
    return _with_boundaries("lifecycle", Random(seed), TURNS, boundaries)


def multi_session(seed: int = 0) -> Workload:
    """Generate three sessions that take turns and share standing pages, with a boundary each."""
    random = Random(seed)
    results: dict[str, list[str]] = {"a": [], "b": [], "c": []}
    pages = [*_standing(), *(_plan(f"plan-{session}", session) for session in results)]
    boundaries: dict[int, Boundary] = {18: "compact", 25: "compact", 32: "reset"}
    turns = []
    for number in range(TURNS):
        session = "abc"[number % 3]
        arrives = number // 3 % 2 == 0
        new = [_page(random, f"result-{number}", "evidence", session)] if arrives else []
        pages += new
        results[session] += _ids(new)
        plan, boundary = f"plan-{session}", boundaries.get(number)
        turns.append(
            _turn(random, new, results[session], plan=plan, boundary=boundary, session=session)
        )
    return Workload("multi-session", pages, turns)


def starvation(seed: int = 0) -> Workload:
    """Generate pins that need 60 tokens, in a budget of 40."""
    random = Random(seed)
    pages = [
        WorkloadPage(page=f"rule-{n}", type="constraint", tokens={"full": 20}) for n in range(3)
    ]
    turns = [WorkloadTurn(demand={random.choice(pages).page: "full"}) for _ in range(10)]
    return Workload("starvation", pages, turns, budget=40)


def churn(seed: int = 0) -> Workload:
    """Generate 50 new results in 50 turns."""
    random = Random(seed)
    results = [_page(random, f"result-{number}", "evidence") for number in range(50)]
    turns = [_turn(random, [page], _ids(results[: n + 1])) for n, page in enumerate(results)]
    return Workload("churn", [*_standing(), _plan("plan"), *results], turns, budget=180)


def cascade(seed: int = 0) -> Workload:
    """Generate 9 resets in 30 turns."""
    return _with_boundaries("cascade", Random(seed), 30, dict.fromkeys(range(3, 30, 3), "reset"))


FAMILIES: Sequence[Callable[[int], Workload]] = (
    evidence_heavy,
    interruption,
    lifecycle,
    multi_session,
)
ADVERSARIAL: Sequence[Callable[[int], Workload]] = (starvation, churn, cascade)


def _with_boundaries(
    name: str, random: Random, length: int, boundaries: dict[int, Boundary]
) -> Workload:
    pages = [*_standing(), _plan("plan")]
    results: list[str] = []
    turns = []
    for number in range(length):
        new = [_page(random, f"result-{number}", "evidence")] if number % 4 == 0 else []
        pages += new
        results += _ids(new)
        turns.append(_turn(random, new, results, writes=0.6, boundary=boundaries.get(number)))
    return Workload(name, pages, turns, budget=180)


def _turn(
    random: Random,
    new: Sequence[WorkloadPage],
    known: Sequence[str],
    *,
    uses: int = 1,
    repeats: float = 0.15,
    writes: float = 0.3,
    plan: str = "plan",
    boundary: Boundary | None = None,
    session: str = "main",
) -> WorkloadTurn:
    # The nth newest page is used 1/n as often as the newest.
    weights = [1 / age for age in range(len(known), 0, -1)]
    demand = {page: random.choice(_NEEDS) for page in random.choices(known, weights, k=uses)}
    if random.random() < 0.5:
        demand[plan] = "structured"
    if random.random() < 0.5:
        demand[random.choice(_STANDING)] = "full"
    called = [page for page in known if page.startswith("result") and page not in _ids(new)]
    return WorkloadTurn(
        session=session,
        boundary=boundary,
        new=_ids(new),
        demand=demand,
        repeat=[random.choice(called)] if called and random.random() < repeats else [],
        write=[plan] if random.random() < writes else [],
    )


def _standing() -> list[WorkloadPage]:
    pointer = _POINTER_TOKENS
    return [
        WorkloadPage(page="identity", type="bootstrap", tokens={"pointer": pointer, "full": 24}),
        WorkloadPage(page="rules", type="constraint", tokens={"pointer": pointer, "full": 18}),
        WorkloadPage(page="style", type="preference", tokens={"pointer": pointer, "full": 12}),
    ]


def _plan(name: str, session: str | None = None) -> WorkloadPage:
    tokens: dict[Resolution, int] = {"pointer": _POINTER_TOKENS, "structured": 12, "full": 30}
    return WorkloadPage(page=name, type="plan", tokens=tokens, session=session)


def _page(random: Random, name: str, type_: PageType, session: str | None = None) -> WorkloadPage:
    full = random.randint(30, 70) if type_ == "evidence" else random.randint(16, 32)
    return WorkloadPage(
        page=name,
        type=type_,
        tokens={
            "pointer": _POINTER_TOKENS,
            "structured": full // 4,
            "compressed": full // 2,
            "full": full,
        },
        cost=round(random.random(), 2) if type_ == "evidence" else 0.0,
        session=session,
    )


def _ids(pages: Sequence[WorkloadPage]) -> list[str]:
    return [page.page for page in pages]
