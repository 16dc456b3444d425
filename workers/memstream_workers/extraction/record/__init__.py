"""The parts of a session's record, each quoted from its episodes."""
