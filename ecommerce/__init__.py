"""The ecommerce."""
