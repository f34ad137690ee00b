"""The MCP server. It needs the extra `clawvm[mcp]`, and no other."""
