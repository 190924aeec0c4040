"""The HTTP API that `ecommerce serve` runs. It needs the extra `web`."""
