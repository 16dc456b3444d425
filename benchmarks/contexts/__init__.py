"""Histories whose questions name the facts that a context must hold. All are model-written.

    python -m benchmarks.contexts development /tmp/sets && memstream eval /tmp/sets

Tune on `development` only. In a story, `!` gives its kind, its language and perhaps a budget, `=`
starts a session, `u`, `a`, `c` and `r` are the user, the assistant, a call and its result, and `?`
is a query with its facts, each in one or more wordings. `0` is a query that nothing stored bears
on, and `*` a digression. `~` is a preference, a request that it bears on, and the fact.
"""
