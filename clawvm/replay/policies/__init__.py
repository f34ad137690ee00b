"""The paper's policies, played through the real planner and observer on pages of known sizes."""
