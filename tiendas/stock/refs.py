"""What must be the same for a repeated ref to be the same write."""

from hashlib import blake2s

from msgspec.msgpack import Encoder

from tiendas.protocol import commands

_in_fixed_order = Encoder(order="deterministic").encode


def digest_of(action: commands.Action) -> bytes:
    """Digests are stored, so the tuples here keep the shape that those commands first had."""
    intent: object = action
    match action:
        case commands.Book():
            return action.digest
        case commands.Stage():
            intent = action.upload
        case commands.Count():  # it grows older between one try and the next
            intent = "Count", action.counted, None, action.describe, action.dry_run, None
        case commands.Receive():  # a corrected name or time does not make a new delivery
            intent = "Receive", action.lines, commands.Describe()
    return blake2s(_in_fixed_order(intent), digest_size=16).digest()
