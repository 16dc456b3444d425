"""A scope's state with its texts and vectors, as a reader that starts now finds it."""

from msgspec.structs import astuple

from memstream_workers.domain.state import Stored


class Loaded(Stored):
    deep: bytes | None = None


def with_bodies(store, scope):
    state = store.load(scope)
    for header, content, deep in store.read(scope, list(state.memories.values()), deep=True):
        loaded = state.memories[header.key] = Loaded(*astuple(state.memories[header.key]), deep)
        loaded.content = content
    return state
