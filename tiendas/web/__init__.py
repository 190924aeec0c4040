"""`tiendas web`: the staff's console and the till API. It needs the extra `web`."""
