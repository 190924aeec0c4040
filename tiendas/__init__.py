"""The store, and what the store, the ecommerce and asesino share."""
