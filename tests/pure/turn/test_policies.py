import json
import subprocess
import sys
from statistics import mean

import pytest

from clawvm.core.planner import plan
from clawvm.harnesses.transcripts import RecordedSession
from clawvm.replay.policies import generators
from clawvm.replay.policies.engine import play
from clawvm.replay.policies.recorded import workload_of
from clawvm.replay.policies.settings import ABLATIONS, POLICIES
from clawvm.replay.policies.weights import WEIGHTS, paper
from clawvm.replay.policies.workload import Workload, WorkloadPage, WorkloadTurn
from tests.support.paths import ROOT

FAMILIES = [generate(0) for generate in generators.FAMILIES]
CLAWVM = POLICIES["clawvm"]


def result(name):
    return WorkloadPage(page=name, type="evidence", tokens={"pointer": 1, "full": 50})


def test_the_benchmark_prints_the_families_in_the_papers_order_without_matplotlib():
    program = (
        "import runpy, sys; sys.modules['matplotlib'] = None; "
        "runpy.run_module('benchmarks.paper', run_name='__main__')"
    )
    command = [sys.executable, "-c", program, "--json"]
    output = subprocess.check_output(command, cwd=ROOT)
    rows = list(map(json.loads, output.splitlines()))
    assert len(rows) == 4 * 6 * 6
    assert {tuple(row) for row in rows} == {("workload", "budget", "policy", "faults", "thrash")}
    faults = {name: mean(r["faults"] for r in rows if r["policy"] == name) for name in POLICIES}
    assert faults["retrieval"] > faults["retrieval-cache"] > faults["hybrid"] > 0
    assert faults["lru"] == faults["clawvm"] == faults["oracle"] == 0


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize(
    ("ablation", "kinds"),
    [
        ("no-pointers", {"refetch", "duplicate_tool"}),
        ("no-pins", {"bootstrap_loss", "pinned_invariant_miss"}),
        ("no-compact-writeback", {"flush_miss"}),
        ("no-reset-writeback", {"flush_miss"}),
        ("no-upgrades", set()),
        ("no-prefetch", set()),
    ],
)
def test_an_ablation_brings_back_only_its_own_faults(ablation, kinds, weights):
    outcomes = [play(each, ABLATIONS[ablation], 120, WEIGHTS[weights]) for each in FAMILIES]
    assert {kind for outcome in outcomes for kind in outcome.by_kind} == kinds


@pytest.mark.parametrize("name", POLICIES)
def test_every_policy_keeps_to_the_budget_and_starvation_is_reported(name):
    for workload in FAMILIES:
        outcome = play(workload, POLICIES[name], 120)
        assert (outcome.peak_tokens <= 120, outcome.shortfall) == (True, 0)
    starved = play(generators.starvation(), POLICIES[name], 40)
    assert (starved.shortfall, starved.peak_tokens) == (20, 40)
    assert starved.by_kind["pinned_invariant_miss"] == 10


def test_a_pointer_that_did_not_fit_resolves_nothing():
    workload = Workload(
        "w", list(map(result, "abc")), [WorkloadTurn(demand=dict.fromkeys("abc", "full"))]
    )
    outcome = play(workload, CLAWVM, 2)
    assert (outcome.by_kind, outcome.page_ins, outcome.shortfall) == ({"refetch": 1}, 2, 1)


def test_the_layout_is_judged_and_not_the_policy():
    def buys_nothing(candidates, budget):
        return [0] * len(plan(candidates, budget))

    workload = Workload("w", [result("a")], [WorkloadTurn(new=["a"], demand={"a": "full"})])
    assert play(workload, POLICIES["retrieval"], 60).faults == 0
    assert play(workload, POLICIES["retrieval"], 60, planner=buys_nothing).by_kind == {"refetch": 1}


def test_prefetch_follows_the_last_demand_and_only_the_oracle_sees_the_next():
    pages = [result("a"), result("b").model_copy(update={"cost": 1.0})]
    workload = Workload("w", pages, [WorkloadTurn(demand={"a": "full"})] * 2)
    policies = (ABLATIONS["no-prefetch"], CLAWVM, POLICIES["oracle"])
    assert [play(workload, policy, 60, paper).page_ins for policy in policies] == [2, 1, 0]


@pytest.mark.parametrize("generate", [*generators.FAMILIES, *generators.ADVERSARIAL])
def test_the_seed_decides_a_workload(generate):
    assert generate(1) == generate(1) != generate(2)


def test_a_transcripts_later_use_is_a_demand_and_an_unchanged_result_a_repeat():
    ledger = "\n".join(f"Entry {n} of the ledger is order_{n:04}." for n in range(300))
    messages = [{"role": "user", "content": "Check."}]
    for arguments, text in [
        ('{"a": 1, "b": 2}', ledger),
        ('{"a": 2}', ledger.replace("order_", "other_")),
        ('{"id": "order_0150"}', "pending"),
        ('{"id": "order_0150"}', "shipped"),
        ('{"b":2,"a":1}', ledger),
    ]:
        function = {"name": "read", "arguments": arguments}
        call = {"id": "call", "type": "function", "function": function}
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": "call", "content": text})
    workload = workload_of(RecordedSession(messages=messages), "w")
    assert [turn.demand for turn in workload.turns] == [{}, {}, *[{"m3": "full"}] * 2, {}]
    assert [turn.repeat for turn in workload.turns] == [[], [], [], [], ["m3"]]
    assert play(workload, POLICIES["retrieval"], 1000).by_kind == {
        "refetch": 2,
        "duplicate_tool": 1,
    }
    tight, roomy = play(workload, CLAWVM, 1000), play(workload, CLAWVM, 100_000)
    assert (tight.faults, tight.page_ins, tight.reused) == (0, 3, 1)
    assert (roomy.page_ins, roomy.hits, roomy.alerts) == (0, 2, 1)
