"""The memory tools, for any model that calls tools.

Programs use `Tools` or `AsyncTools`. The other names are for a server that runs the tools itself.
"""

from memstream._lazy import export_lazily

__all__ = ["AsyncTools", "ToolResult", "Tools"]

# The hook reads `_marks`, and must not pay for what the tools import.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from memstream.tools._dispatch import AsyncTools, ToolResult, Tools
    from memstream.tools._mcp import server_of as server_of
    from memstream.tools._output import DEFAULT_MAX_CHARS as DEFAULT_MAX_CHARS
    from memstream.tools._requests import ListItems as ListItems
    from memstream.tools._requests import ListSessions as ListSessions
    from memstream.tools._requests import ReadFile as ReadFile
    from memstream.tools._requests import ReadSession as ReadSession
    from memstream.tools._toolbox import Toolbox as Toolbox
else:
    export_lazily(
        globals(),
        dict.fromkeys(__all__, "_dispatch")
        | dict.fromkeys(("ListItems", "ListSessions", "ReadFile", "ReadSession"), "_requests")
        | {
            "server_of": "_mcp",
            "DEFAULT_MAX_CHARS": "_output",
            "Toolbox": "_toolbox",
        },
    )
