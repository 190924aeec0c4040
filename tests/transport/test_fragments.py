from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.transport.wire import seeded
from tiendas.protocol.drops import BadDatagram, Drop
from tiendas.transport.fragments import (
    MAX_UNFINISHED,
    PIECE_BYTES,
    SPARE_PIECES,
    STALE_S,
    Assembler,
    Piece,
    split,
)

SIZES = st.integers(0, 5 * PIECE_BYTES) | st.sampled_from([0, PIECE_BYTES, PIECE_BYTES + 1])


@seeded(100)
@given(st.lists(SIZES, min_size=1, max_size=5), st.randoms(use_true_random=True))
def test_messages_come_out_whole_however_their_pieces_are_shuffled(sizes, random):
    sent, arrivals = [], []
    for sender in "ab":  # both use the same numbers
        pieces = []
        for size in sizes:
            sent.append(random.randbytes(size))
            pieces += split(sent[-1], len(pieces))
        arrivals += [(sender, piece) for piece in pieces]
    random.shuffle(arrivals)
    assembler = Assembler(10)
    out = [assembler.add(sender, piece, 0) for sender, piece in arrivals]
    assert sorted(each for each in out if each is not None) == sorted(sent)
    assert assembler.buffered_pieces == 0


@seeded(100)
@given(st.lists(st.tuples(st.integers(0, 8), st.integers(0, 5), st.integers(1, 5)), max_size=40))
def test_pieces_that_contradict_each_other_raise_only_our_error(headers):
    assembler = Assembler(4)
    for number, index, total in headers:
        with suppress(BadDatagram):
            whole = assembler.add("a", Piece(number, index, total, bytes([index])), 0)
            assert whole in (None, bytes(range(total)))


def test_a_message_that_would_be_too_long_is_refused_at_its_first_piece():
    with pytest.raises(BadDatagram) as refusal:
        Assembler(100).add("a", Piece(0, 0, 101, b"x"), 0)
    assert refusal.value.reason is Drop.TOO_LONG


@pytest.mark.parametrize(("pieces", "most"), [(1, MAX_UNFINISHED), (99, 100 + SPARE_PIECES)])
def test_messages_that_never_end_are_forgotten_and_others_still_pass(pieces, most):
    assembler = Assembler(100)
    for sender in range(3 * most // pieces):
        for index in range(pieces):
            assembler.add(sender, Piece(index, index, 100, b"x"), 0)
            assert assembler.buffered_pieces <= most
    payload = bytes(50 * PIECE_BYTES)
    assert [assembler.add("a", piece, 0) for piece in split(payload, 0)][-1] == payload
    assembler.add("b", Piece(0, 0, 2, b"x"), 2 * STALE_S)
    assert assembler.buffered_pieces == 1
