"""Order tracking: finding a store, deciding, and following up. No I/O."""
