"""Notes: how they are stored, edited and laid out as Markdown files."""
