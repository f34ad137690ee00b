"""Page a result back in from a session that another process wrote, as a model would.

python examples/read_back.py SESSION PAGE
"""

from __future__ import annotations

import json
import sys

from clawvm import ClawVM


def main(session_id: str, page: str) -> None:
    function = {"name": "memory_read", "arguments": json.dumps({"page": page})}
    call = {"id": "call_1", "type": "function", "function": function}
    reply = {"role": "assistant", "content": None, "tool_calls": [call]}
    with ClawVM() as vm:
        [result] = vm.session(session_id).handle_tool_calls(reply)
    print(result["content"])


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2])
