"""What is stored and sent about jobs. No I/O."""
