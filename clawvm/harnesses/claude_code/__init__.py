"""What ClawVM knows of Claude Code."""
