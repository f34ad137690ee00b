"""Which files a shell command may have changed."""

import pytest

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
        ("cat > a.py <<EOF\nrm -rf /\nEOF", ("a.py",)),
    ],
)
def test_a_known_command_changes_what_it_names(command, rewrites):
    assert effect_of(command) == (rewrites, False)


@pytest.mark.parametrize(
    "command",
    [
        "make format",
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
