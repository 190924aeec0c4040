"""From a flow to what each store launches. No I/O."""
