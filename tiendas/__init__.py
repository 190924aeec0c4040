"""The store, and what the store, the ecommerce and asesino share."""

__version__ = "0.2.0"
