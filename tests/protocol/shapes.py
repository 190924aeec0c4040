"""Makes values of any message type from a source of randomness, for property tests and fuzzing."""

from msgspec import inspect

from tiendas.protocol.commands import Answer, Command
from tiendas.protocol.messages import BetweenStores, FromEcommerce, ToEcommerce
from tiendas.protocol.peers import ecommerce_peer, operator_peer, side_door

WEB, OPERATOR = ecommerce_peer(bytes(16)), operator_peer(bytes(16))
ROUTES = [
    (WEB, 0, inspect.type_info(FromEcommerce)),
    (1, 0, inspect.type_info(BetweenStores)),
    (OPERATOR, side_door(0), inspect.type_info(Command)),
    (0, WEB, inspect.type_info(ToEcommerce)),
    (side_door(0), OPERATOR, inspect.type_info(Answer)),
]
WORDS = ["A", "B", "W1", "W2", "web", "127.0.0.1", "\x1b[2J\0", "ñ" * 15, ""]


def make(shape, choose):
    """A value within the shape's ranges. Small ones are likeliest, so that values meet again."""
    match shape:
        case inspect.UnionType():
            return make(choose(shape.types), choose)
        case inspect.StructType():
            return shape.cls(*[make(field.type, choose) for field in shape.fields])
        case inspect.IntType() | inspect.FloatType():
            low = shape.ge if shape.ge is not None else -(2**63)
            high = shape.le if shape.le is not None else (shape.lt or 2**64) - 1
            number = min(max(choose([0, 0, 1, 1, 1, 2, 3, low, high]), low), high)
            return int(number) if isinstance(shape, inspect.IntType) else float(number)
        case inspect.StrType():
            return choose(WORDS[:-1] if shape.min_length else WORDS)[: shape.max_length]
        case inspect.TupleType():
            return tuple(make(each, choose) for each in shape.item_types)
        case inspect.ListType() | inspect.VarTupleType():
            items = [make(shape.item_type, choose) for _ in range(_size(shape, choose))]
            return items if isinstance(shape, inspect.ListType) else tuple(items)
        case inspect.DictType():
            keys = [make(shape.key_type, choose) for _ in range(_size(shape, choose))]
            return {key: make(shape.value_type, choose) for key in keys}
        case inspect.EnumType():
            return choose(list(shape.cls))
        case inspect.LiteralType():
            return choose(shape.values)
        case inspect.BoolType():
            return choose([False, True])
        case inspect.BytesType():
            return choose(WORDS).encode()
        case inspect.NoneType():
            return None
    raise NotImplementedError(shape)


def _size(shape, choose):
    return max(choose([1, 1, 0, 2]), shape.min_length or 0)
