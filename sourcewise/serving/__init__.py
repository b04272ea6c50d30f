"""Answering for others: on a page, over HTTP, and as an MCP server."""
