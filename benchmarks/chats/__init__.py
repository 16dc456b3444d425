"""Long chats with an assistant, with questions labelled by turn. All are model-written.

    python -m benchmarks.chats development /tmp/sets/chats && memstream eval /tmp/sets/chats

Tune on `development` only. In a story, `=` starts a session, and `u` and `a` are the user and the
assistant, with any labels before the colon. `?` is a query with the labels of its evidence. `*` is
a paragraph of general advice: each reply goes on with a few of those, as an assistant's does.
"""
