"""Dreaming: distils episodes into notes and session summaries."""
