"""The HTTP API and the web workspace: parse a request, call one operation, and serialize the result."""
