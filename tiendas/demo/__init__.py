"""For trying tiendas out: made-up stock and orders, and a tour of a running ring."""
