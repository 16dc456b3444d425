"""Recording an agent as it runs: `Session` in Python, and `memstream hook` for Claude Code."""

# The hook lives in this package too, and must not pay for what `Session` imports.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from memstream.plugin._session import Session
else:

    def __getattr__(name):
        if name != "Session":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from memstream.plugin._session import Session

        return Session


__all__ = ["Session"]
