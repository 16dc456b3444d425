"""The five memory tools, for any model that calls tools."""

# The hook reads `_marks`, and must not pay for what the tools import.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from memstream.tools._dispatch import AsyncTools, ToolResult, Tools
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(__import__("memstream.tools._dispatch", fromlist=[name]), name)


__all__ = ["AsyncTools", "ToolResult", "Tools"]
