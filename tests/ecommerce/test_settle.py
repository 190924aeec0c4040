from ecommerce import Client, Order


def test_a_person_settles_an_order_that_was_partly_collected(open_shops):
    shops = open_shops({"A": 5})
    with Client(shops.folder) as client:
        client.place(Order("W1", {"A": 3}), pickup="later")
        shops.run("tiendas", "backup")
        shops.kill(0)
        shops.run("tiendas", "restore", "--id", 0)
        shops.start()
        assert client.reconcile().unfinished == ["W1"]
    settle = "ecommerce", "settle", "W1", "--as", "cancelled", "--store", 0, "--handed"
    assert "had only this at store 0: A=3" in shops.run(*settle, "A=4", status=1).stderr
    line = shops.run(*settle, "a=1", "--json").line
    assert (line["status"], line["handed"]) == ("partial", {"A": 1})
    assert shops.level(0, "A") == (4, 0)
