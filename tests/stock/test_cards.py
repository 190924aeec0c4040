"""Cards spread, on the simulator's processes."""

from tests.scene import Scene
from tiendas.model.cards import CardKind
from tiendas.protocol.cards import EditCards, ReadCards, unbundle

PRODUCT = CardKind.PRODUCT


def edit(scene, store, **bodies):
    scene.at_counter(store, EditCards(PRODUCT, bodies))


def held(scene):
    return [
        {card.key: card.body for card in store.room.cards.saved(PRODUCT) if card.body}
        for store in scene.stores
    ]


def test_an_edit_reaches_every_store_and_outlives_a_crash():
    scene = Scene({}, {}, {})
    edit(scene, 1, A=b"mate")
    scene.wait(0.1)
    for store in scene.stores:
        store.crash()
        store.start()
    assert held(scene) == [{"A": b"mate"}] * 3


def test_a_removal_beats_any_number_of_edits_in_a_cut_and_a_return_beats_it():
    scene = Scene({}, {}, {})
    edit(scene, 0, A=b"1", B=b"1")
    scene.wait(1)
    scene.stores[2].router.cut()
    edit(scene, 0, A=b"")
    for body in (b"2", b"3", b"4"):
        edit(scene, 2, A=body, B=body)
    scene.stores[2].reconnect()
    scene.wait(5)
    assert held(scene) == [{"B": b"4"}] * 3
    edit(scene, 2, A=b"5")
    scene.wait(1)
    assert held(scene) == [{"A": b"5", "B": b"4"}] * 3


def test_an_empty_store_fetches_a_catalogue_which_can_be_read_in_pages():
    scene = Scene({}, {})
    bodies = {f"P{number}": b"%d" % number for number in range(4_500)}
    for start in range(0, 4_500, 1_500):
        edit(scene, 0, **dict(list(bodies.items())[start : start + 1_500]))
    scene.wait(2)
    scene.replace_disk(0, None)
    scene.wait(3)
    assert held(scene) == [bodies] * 2
    pages = [scene.at_counter(0, ReadCards(PRODUCT))]
    while pages[-1].more:
        pages.append(scene.at_counter(0, ReadCards(PRODUCT, pages[-1].through)))
    assert len(pages) == 3
    assert {card.key: card.body for page in pages for card in unbundle(page.bundle)} == bodies
