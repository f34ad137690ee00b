"""Which files a shell command may have changed."""

import json

import pytest

from clawvm.harnesses import call_facts
from clawvm.text.shell_effects import effect_of


@pytest.mark.parametrize(
    ("command", "rewrites"),
    [
        ("cat a.py | grep -i x 2>/dev/null; git -C repo status 2>&1", ()),
        ("FAST=1 go test ./... && pytest -q", ()),
        ("for f in a b; do wc -l $f; done", ()),
        ("echo '>' && rg 'a > b' src", ()),
        ("sed -i.bak 's/a/b/' a.py b.py", ("a.py", "b.py")),
        ("sed -i '' -e 's/a/b/' a.py", ("a.py",)),
        ("sort a.txt > 'b c.txt'", ("b c.txt",)),
        ("cp a.py b.py && mv c.py d.py && rm -rf build", ("b.py", "c.py", "d.py", "build")),
        ("ls  # let's fix it\nsed -i s/a/b/ a.py", ("a.py",)),
        ("cd /p/tests; cd ..; rm src/b.py", ("/p/src/b.py",)),
        ("cat > a.py <<'EOF'\nA\nEOF\ncat > b.py <<'EOF'\nB\nEOF", ("a.py", "b.py")),
        ("cat > a.py <<EOF\nrm -rf /\nEOF", ("a.py",)),
    ],
)
def test_a_known_command_changes_what_it_names(command, rewrites):
    assert effect_of(command) == (rewrites, False)


@pytest.mark.parametrize(
    "command",
    [
        "make format",
        'echo "$(python gen.py)"',
        "echo it's; rm a.py",
        "sort -uo a.txt a.txt",
        "./fix.sh",
        "python - <<'EOF'\nprint(1)\nEOF",
        "git checkout main",
        "rm *.py",
        "find . -name '*.pyc' -delete",
        "echo $(./fix.sh)",
        "echo x >> a.py",
        "ls | xargs touch",
        "pytest --snapshot-update",
    ],
)
def test_any_other_may_have_changed_anything(command):
    assert effect_of(command).unknown


DIFF = "--- a/x.py\n+++ b/x.py\n@@ -1 +1 @@\n-old = 1\n+new = 2"


@pytest.mark.parametrize(
    ("arguments", "changed"),
    [
        ({"file_path": "b.py", "content": DIFF}, ["b.py"]),
        ({"command": f"cat > fix.patch <<'EOF'\n{DIFF}\nEOF"}, ["fix.patch"]),
        ({"command": f"git apply --check <<'EOF'\n{DIFF}\nEOF"}, []),
        ({"command": f"git apply <<'EOF'\n{DIFF}\nEOF"}, ["x.py"]),
        ({"prompt": f"Review this:\n{DIFF}"}, []),
    ],
)
def test_a_diff_is_an_edit_only_where_it_is_applied(arguments, changed):
    assert [change.path for change in call_facts("t", json.dumps(arguments)).changes] == changed
