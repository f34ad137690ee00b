"""Writes the generated pages: python -m scripts.references"""

from scripts.references import pages

for path, text in pages().items():
    path.write_text(text, "utf-8", newline="\n")
    print(f"Wrote {path.name}: {len(text.split()):,} words.")
