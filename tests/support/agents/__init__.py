"""Real coding agents for tests. They run with dummy keys, and can reach nothing but loopback.

`make test-agents` installs them and runs pytest sealed. For one file:

    make test-agents ONLY=tests/end_to_end/agents/test_codex.py
"""
