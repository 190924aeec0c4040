"""The `ecommerce` command."""
