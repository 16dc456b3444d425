"""Merging the archive's objects, which drops the rows that were superseded or forgotten.

The objects form a tree by their prefixes. New ones have the empty prefix. Rows are *pushed down*
to longer prefixes until they reach a *leaf*, a prefix with none under it, and are merged there. A
leaf that grows too large is pushed down too. So erasing a text rewrites one leaf, however large the
archive is, and a pass rewrites a leaf once, however many of its texts were forgotten.

What replaces an object is stored before that is deleted. So a merge may die at any step, and any
number may run at once. At worst they leave some rows twice.
"""

import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from more_itertools import constrained_batches, map_reduce

from memstream_workers.scopes.archive.leaf import Leaf
from memstream_workers.stores.cold.archive import Archive, Draft, Object, Overtaken, by_next_digit
from memstream_workers.stores.cold.segments import ColdStore

LEAF_BYTES = 8 << 20
_LONGEST_PREFIX = 4
"""A scope stays in one leaf, which is therefore as large as a huge scope needs."""
_MANY = 16
_PUSHED_AT_ONCE = 64 << 20
_LONGEST_WAIT_S = 86400


class Merge:
    """Every method blocks, and raises what `Archive.read` does."""

    def __init__(self, cold: ColdStore, erasing: Collection[str] = ()) -> None:
        """Nothing superseded or forgotten will be left of the scopes with the keys `erasing`."""
        self._cold = cold
        self._archive = Archive(cold.bucket)
        self._urgent = {key[:n] for key in erasing for n in range(_LONGEST_PREFIX + 1)}

    def run(self) -> None:
        objects, present = self._archive.objects(), self._archive.present()
        for missing in set(objects) - present:
            self._archive.read(missing)
        if self._urgent:
            self._archive.delete_drafts()
        for leaf in self.leaves(objects):
            if (len(leaf) > 1 or leaf[0].waits_since) and self._is_due(leaf, leaf[0].prefix):
                self._merge(leaf)

    def leaves(
        self, objects: Sequence[Object], prefix: str = "", *, everything: bool = False
    ) -> Iterator[list[Object]]:
        """Push down what is due, or `everything`, and give the objects of each leaf."""
        own = [each for each in objects if each.prefix == prefix]
        below = [each for each in objects if each.prefix != prefix]
        is_large = sum(each.size for each in own) > LEAF_BYTES
        if not below and not (is_large and len(prefix) < _LONGEST_PREFIX):
            yield from filter(None, [own])
            return
        if everything or is_large or self._is_due(own, prefix):
            for some in constrained_batches(own, _PUSHED_AT_ONCE, get_len=_size, strict=False):
                below += self._push_down(some, prefix)
        for longer, theirs in map_reduce(below, lambda o: o.prefix[: len(prefix) + 1]).items():
            yield from self.leaves(theirs, longer, everything=everything)

    def _is_due(self, own: Sequence[Object], prefix: str) -> bool:
        merged = [each.size for each in own if not each.waits_since]
        waiting = [each for each in own if each.waits_since]
        return (
            not prefix
            or prefix in self._urgent
            or len(own) >= _MANY
            or len(merged) > 1
            or (bool(merged) and sum(map(_size, waiting)) > merged[0] / 2)
            or any(each.waits_since < time.time() - _LONGEST_WAIT_S for each in waiting)
        )

    def _push_down(self, inputs: Sequence[Object], prefix: str) -> list[Object]:
        drafts = defaultdict[str, Draft](Draft)
        for contents in self._cold.bucket.each(self._archive.read, inputs):
            for table in contents.tables():
                for longer, part in by_next_digit(table, prefix):
                    drafts[longer].add_table(part)
        since = min(each.waits_since or time.time() for each in inputs)
        return self._replace(inputs, drafts, since)

    def _merge(self, inputs: Sequence[Object]) -> None:
        leaf, draft = Leaf(self._cold, inputs), Draft()
        draft.add(leaf.current())
        draft.add(leaf.metadata_rows())
        self._replace(inputs, {inputs[0].prefix: draft}, 0)

    def _replace(
        self, inputs: Sequence[Object], drafts: dict[str, Draft], since: float
    ) -> list[Object]:
        # The other merge may have erased some of these rows.
        if not self._archive.present().issuperset(inputs):
            raise Overtaken("another process has merged the same objects of the archive")
        outputs = [self._archive.put(draft, prefix, since) for prefix, draft in drafts.items()]
        self._archive.delete(inputs)
        return outputs


def _size(each: Object) -> int:
    return each.size
