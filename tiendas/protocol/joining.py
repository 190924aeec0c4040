"""What a joining machine and a store say at a gate, under the key of one invitation."""

from typing import Annotated

from msgspec import Meta

from tiendas.model.values import StoreId, Text, Value

PublicKey = Annotated[bytes, Meta(max_length=32)]


class Join(Value, frozen=True, tag="Join"):
    public_key: PublicKey  # made for this one try
    key_digests: Annotated[list[Text], Meta(max_length=8)]  # of the orders keys that it has


class Welcome(Value, frozen=True, tag="Welcome"):
    public_key: PublicKey
    sealed: bytes  # a `Kit`, which only the maker of the `Join` can open


class Unwelcome(Value, frozen=True, tag="Unwelcome"):
    why: str


class Kit(Value, frozen=True):
    """All that a machine's config folder starts from."""

    store: StoreId | None  # None for a web server
    is_new: bool
    network_text: str
    key_files: dict[str, str]  # their texts, by kind
    cards: bytes  # a bundle
