"""A task's run joins the traces of the turns that it follows."""

from clawvm.engine.tasks.notes import NotesTask
from clawvm.engine.tasks.summaries import SummariesTask
from clawvm.engine.tracing.tasks import traced_run
from tests.support.histories import agent_history, opening
from tests.support.task_sessions import BUDGET, SECRET, report


def named(exporter, name):
    return [span for span in exporter.get_finished_spans() if span.name == name]


class ScriptedModel:
    def ready_in(self):
        return 0

    def answer(self, instructions, text):
        return f"About {SECRET}."


def work_on(vm, task=None):
    session, task = vm.engine.session("s"), task or NotesTask()
    vm.engine.run(traced_run(session, task.name, task.run(session)))


def test_a_run_is_a_child_of_the_latest_turn_and_links_to_the_rest_of_its_batch(vm, exporter):
    session = vm.session("s", budget=9_000)
    for batch in ([1, 2, 3], [4, 5], []):
        for steps in batch:
            session.assemble(agent_history(steps))
        work_on(vm)

    number = {s.context.span_id: n for n, s in enumerate(named(exporter, "clawvm.turn"), 1)}
    joined = [
        (number[span.parent.span_id], [number[link.context.span_id] for link in span.links])
        for span in named(exporter, "clawvm.worker")
    ]
    assert joined == [(3, [1, 2]), (5, [4]), (5, [])]


def test_a_run_with_no_turn_starts_its_own_trace(vm, exporter):
    session = vm.session("s", budget=9_000)
    session.append(opening())
    work_on(vm)

    (span,) = named(exporter, "clawvm.worker")
    assert (span.parent, span.attributes["clawvm.turns"]) == (None, 0)


def test_a_summary_is_a_child_of_the_run(vm, exporter):
    session = vm.session("s", budget=BUDGET)
    session.assemble(report())
    work_on(vm, SummariesTask(ScriptedModel()))

    (work,), (summary,) = named(exporter, "clawvm.worker"), named(exporter, "clawvm.summary")
    assert (summary.parent, summary.attributes["clawvm.page"]) == (work.context, "m3")
    assert work.attributes["clawvm.task"] == "summaries"
    assert SECRET not in summary.to_json() + work.to_json()
