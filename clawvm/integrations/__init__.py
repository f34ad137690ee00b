"""Adapters for agent frameworks. Each needs its extra, and `import clawvm` loads none."""
