from tiendas.settings.credentials import password_matches
from tiendas.settings.users_file import UsersFile


def test_a_users_life(open_shops):
    shops = open_shops({}, {}, start=False)
    file = UsersFile(shops.folder)

    def tiendas(words, **options):
        return shops.run("tiendas", *words.split(), "--json", **options)

    tiendas("group set floor --grant counter:1")
    added = tiendas("user add Clerk --group floor --grant view --slack U123").line
    assert (added["user"], added["grants"]) == ("clerk", ["counter:1", "view"])
    assert password_matches(added["password"], file.read().users["clerk"].password)

    assert "password" not in tiendas("user password clerk --ask", typed="my own choice\n").line
    assert password_matches("my own choice", file.read().users["clerk"].password)

    token = tiendas("user token clerk").line["token"]
    assert file.read().owner_of_token(token) == "clerk"
    assert token not in file.path.read_text()
    tiendas("user token clerk --revoke")
    assert file.read().owner_of_token(token) is None

    # The grant comes from the group, so to report it revoked would be false.
    assert "not among" in tiendas("user edit clerk --revoke counter:1", status=2).stderr
    tiendas("user edit clerk --leave floor")
    assert tiendas("user list").line == {
        "user": "clerk",
        "grants": ["view"],
        "groups": [],
        "login": True,
        "tokens": [],
        "slack": "U123",
    }
    assert "10 to 256" in tiendas("user add other --ask", typed="short\n", status=2).stderr
