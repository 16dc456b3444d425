"""MCP over streamable HTTP."""

from fastapi import FastAPI


def install(app: FastAPI) -> None:
    pass
