"""Reading and setting the categories of a scope, or of a whole tenant."""

import time
import uuid
from collections.abc import Sequence

from memstream_workers.domain.categories import WHOLE_TENANT, Category, categories_in, inherited
from memstream_workers.domain.identity import Scope, memory_key
from memstream_workers.domain.records import NoteEdit, Write, in_parts
from memstream_workers.scopes.cache import ScopeCache
from memstream_workers.scopes.submitter import Submitter
from memstream_workers.services.notes.snapshot import NoteSnapshot, read_notes


async def in_force(
    scopes: ScopeCache, scope: Scope, snapshot: NoteSnapshot
) -> tuple[list[Category], list[Category]]:
    """The scope's own categories, and those that it inherits from its tenant."""
    own = categories_in(snapshot.statements.values())
    tenants = await read_notes(scopes, Scope(scope.tenant, WHOLE_TENANT))
    return own, inherited(own, categories_in(tenants.statements.values()))


async def replace(
    scopes: ScopeCache, log: Submitter, scope: Scope, given: Sequence[Category]
) -> None:
    stored, now = (await read_notes(scopes, scope)).statements, time.time()
    new = [category.statement(now, place) for place, category in enumerate(given)]
    gone = {s.id for s in stored.values() if s.status == "category"} - {s.id for s in new}
    parts = in_parts(list(map(Write.of, new)), sorted(map(memory_key, gone)))
    await log.submit(
        *(NoteEdit.of(scope, now, change=uuid.uuid4().hex, writes=w, removals=r) for w, r in parts)
    )
