"""The WooCommerce connector. It needs the extra `web`."""
