from tiendas.model.backoff import backoff_s


def test_pauses_double_up_to_the_longest_however_many_retries_there_are():
    pauses = [backoff_s(retries, 0.5, 3.0) for retries in (0, 1, 2, 3, 10**6)]
    assert pauses == [0.5, 1.0, 2.0, 3.0, 3.0]
