"""A pass that turns a scope's new episodes into notes and summaries."""
