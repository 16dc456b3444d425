"""The change feed names the key that made a change, and keeps to the key that reads."""

from support.changes import read_all


def test_a_change_names_its_key_and_is_seen_only_by_keys_that_may_read_its_scope(keyed, scope):
    keys = [keyed.key(scope, level) for level in ("write", "admin")]
    writer, admin = map(keyed.client_of, keys)
    writer.send([{"scope": name, "id": "a", "text": "."} for name in "xy"], wait="searchable")
    admin.forget("x", ids=["a"])
    writer.add_note("y", "Fires at cone 6.")
    keyed.http_of(keys[1]).get("/v1/export").raise_for_status()
    writer_id, admin_id = (key.split("_")[1] for key in keys)

    def seen(tenant, **fields):
        changes, _ = read_all(keyed.client_of(keyed.key(tenant, "read", **fields)))
        return {(each.subject, each.type.split(".")[-1], each.data.key_id) for each in changes}

    of_x = {("x", "stored", writer_id), ("x", "forgotten", admin_id), ("x", "exported", admin_id)}
    of_y = {("y", "stored", writer_id), ("y", "added", writer_id), ("y", "exported", admin_id)}
    assert seen(scope) == of_x | of_y
    assert seen(scope, scopes=["x", "z"]) == of_x
    assert seen(scope[:-1]) == seen(f"{scope}-other", scopes=["x"]) == set()
