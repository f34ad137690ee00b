"""What ClawVM knows of Codex."""
