"""Codex's code mode wraps its commands and patches in a script."""

from clawvm.harnesses import call_facts


def test_a_script_that_prints_a_file_reads_it():
    script = """text((await tools.exec_command({cmd: 'cat a.py', workdir: "/src"})).output)"""
    facts = call_facts("exec", script)

    assert (facts.reads, facts.reads_whole) == ("/src/a.py", True)


def test_a_script_that_applies_a_patch_changes_its_file():
    patch = r"*** Begin Patch\n*** Update File: a.py\n@@\n-x = 1\n+x = \"2\"\n*** End Patch"
    (change,) = call_facts("exec", f'await tools.apply_patch("{patch}")').changes

    assert (change.path, change.old, change.new) == ("a.py", "x = 1", 'x = "2"')


def test_a_script_with_several_calls_is_not_taken_for_the_first():
    script = "await tools.exec_command({cmd: 'cat a.py'}); await tools.exec_command({cmd: 'rm b'})"

    assert call_facts("exec", script).reads is None
