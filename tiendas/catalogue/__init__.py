"""The chain's products, as one store knows them from its cards. No I/O."""
