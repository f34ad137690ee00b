"""The MCP server. Its transports need the extra `clawvm[mcp]`, and no other."""
