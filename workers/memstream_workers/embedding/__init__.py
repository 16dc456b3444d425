"""Text to vectors: quick ones in the write path, deep ones afterwards."""
