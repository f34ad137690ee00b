"""The tools that ClawVM answers for the model. No I/O."""
