import pytest

from memstream import InvalidInput


def test_a_subject_is_redacted_as_the_text_is(embedded, scope):
    client = embedded.client
    note = client.add_note(scope, "The router is upstairs.", subject="password=Tq7vLm92xe")
    assert note.subject == "password=[masked:password]"
    note = client.update_note(scope, note.id, note.version, subject="wifi <private>Ann</private>")
    assert note.subject == "wifi"
    with pytest.raises(InvalidInput, match="subject: all of it is private"):
        client.add_note(scope, "The router is upstairs.", subject="<private>Ann</private>")
