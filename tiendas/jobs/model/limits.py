"""The sizes past which a flow or a job's data is refused, and what counts as data."""

from typing import Any

import msgspec

from tiendas.model.errors import BadInput

MAX_STEPS = 5_000
MAX_LINKS = 20_000
MAX_ATTEMPTS_A_RUN = 20_000  # steps times stores, before retries
MAX_OPEN_RUNS = 1_000  # at one home
MAX_SCHEDULES = 20_000  # at one home
MAX_TASKS = 20  # jobs or flows of one schedule
MAX_TURNS_SKIPPED = 1_000_000
MAX_WATCHERS = 50
MAX_RETRIES = 1_000
MAX_REDOS = 10  # redos and redirects of one step on one store
MAX_DEPTH = 32  # of data, and of ${...}
MAX_VALUE_CHARS = 2**16  # of one parameter, once filled in
MAX_PARAMS_BYTES = 2**18  # all the layers that one attempt is sent
MAX_OUTPUT_BYTES = 2**14  # an attempt's outputs, or one piece of data
MAX_SHARED_BYTES = 2**16  # a run's shared map
MAX_LOG_BYTES = 2**16  # of one attempt
MAX_DATA_BYTES = 2**17  # all that one attempt reports or shares
MAX_MEMO_BYTES = 2**23  # one value that a job keeps for its later attempts
MAX_FILES = 20  # that one attempt offers
MAX_LINE_CHARS = 2_000
KEEP_S = 30 * 86400.0  # how long a finished run is remembered


def as_data(value: object, what: str, max_bytes: int = MAX_OUTPUT_BYTES) -> Any:
    """The value as JSON would give it back, if it is small and shallow enough to travel."""
    try:
        encoded = msgspec.json.encode(value)
        if len(encoded) > max_bytes:
            raise BadInput(f"{what}: more than {max_bytes // 1024} KiB")
        data = msgspec.json.decode(encoded)
        msgspec.msgpack.encode(data)  # which has no room for huge integers
    except RecursionError:
        raise BadInput(f"{what}: nested more than {MAX_DEPTH} deep") from None
    except (TypeError, ValueError, OverflowError, msgspec.MsgspecError) as error:
        raise BadInput(f"{what}: not plain data ({error})") from None
    level = [data]
    for _ in range(MAX_DEPTH):
        inner = [each.values() if isinstance(each, dict) else each for each in level if each]
        level = [item for each in inner if _holds_more(each) for item in each]
        if not level:
            return data
    raise BadInput(f"{what}: nested more than {MAX_DEPTH} deep")


def _holds_more(value: object) -> bool:
    return not isinstance(value, str | int | float)


def one_line(text: object, max_chars: int = MAX_LINE_CHARS) -> str:
    """Text from a job, cut to size and fit to be stored."""
    return str(text)[:max_chars].encode("utf-8", "replace").decode()
