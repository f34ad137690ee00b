"""What ClawVM knows of OpenClaw, and of pi, which it is built on."""
