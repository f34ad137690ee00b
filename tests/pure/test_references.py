"""The generated pages of the manual say what the code says."""

import clawvm
from scripts.references import DOCS, pages


def test_the_generated_pages_are_current():
    for path, text in pages().items():
        assert path.read_text("utf-8") == text, f"{path.name} is stale. Run `make docs`."


def test_the_python_reference_names_every_export_and_method():
    page = (DOCS / "reference.md").read_text("utf-8")
    assert [name for name in clawvm.__all__ if name not in page] == []
    for client in (clawvm.AsyncClawVM, clawvm.AsyncSession, clawvm.AsyncMemory):
        assert [n for n in dir(client) if not n.startswith("_") and f"`{n}" not in page] == []
