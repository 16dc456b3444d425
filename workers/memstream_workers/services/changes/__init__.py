"""The change feed: what others are told of each change to a scope."""
