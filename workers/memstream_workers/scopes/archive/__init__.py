"""Keeping the archive, from which a lost Milvus is rebuilt.

Rows never change, and `ScopeState` takes them in any order and any number of times. So the archive
is only a set of rows, to which any process may add at any time. A row leaves it only when the
archive itself holds what supersedes or forgets it, and never because Milvus lacks it. That is why
a frozen worker, a crash or an emptied Milvus cannot spoil it.
"""
