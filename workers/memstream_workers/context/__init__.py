"""Building the block of text that goes into a prompt, within a budget of tokens."""
