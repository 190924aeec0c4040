"""The journal, where an ecommerce writes its decisions before it acts on them."""
