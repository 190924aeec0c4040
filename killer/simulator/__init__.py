"""The rule objects of the product, on simulated time, network and disk."""
