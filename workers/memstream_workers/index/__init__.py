"""A scope's memories, laid out in columns so that a read can select among them quickly."""
