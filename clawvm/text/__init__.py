"""Plain text: counting its tokens, numbering its lines, telling its kind, and shrinking it."""
