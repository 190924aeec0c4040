from tiendas.model.short_codes import pickup_code, transfer_id


def test_codes_on_slips_that_are_already_printed_stay_the_same():
    assert (pickup_code((1, 2), 3), pickup_code((2**60, 5), 999)) == ("21FWCY", "BH6G7Z")
    assert transfer_id(0, 1, "ref") == "T0-N635M8K5X"
