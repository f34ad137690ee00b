"""Which file a shell command shows, read by the shell's own rules for words."""

import json

import pytest

from clawvm.harnesses import call_facts


@pytest.mark.parametrize(
    ("command", "reads", "whole"),
    [
        ("cat -n src/app.py", "src/app.py", True),
        ("cat 'My Notes/to do.md'", "My Notes/to do.md", True),
        ('cd "my app" && nl main.py', "my app/main.py", True),
        ("sed -n '1,5p;40,60p' app.py", "app.py", False),
        ("ls\nhead -5 app.py | wc -l", "app.py", False),
        ("cat app.py 2>errors.log", "app.py", False),
        ("cat app.py; echo 'never closed", "app.py", False),
        ("cat a.py b.py", "", False),
        ("rg 'dog|cat pets.txt' .", None, False),
        ("first=$(head -1 ids.txt); make", None, False),
        ("cat > app.py <<EOF\ncat b.py\nEOF", None, False),
    ],
)
def test_the_file_that_a_command_prints_is_found(command, reads, whole):
    facts = call_facts("bash", json.dumps({"command": command}))
    assert (facts.reads, facts.reads_whole) == (reads, whole)
