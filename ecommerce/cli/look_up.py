"""For the console, which may not import the ecommerce: prints one order's result as JSON.

Its arguments are the config folder, the channel and the order's id.
"""

import sys

import msgspec

from ecommerce.client.blocking import Client

WAIT_S = 2.0

if __name__ == "__main__":
    folder, channel, order = sys.argv[1:]
    with Client(folder, channel=channel) as client:
        for result in client.statuses([order], timeout=WAIT_S):
            sys.stdout.buffer.write(msgspec.json.encode(result))
