"""A network's forward and backward passes, exported as two programs that LiteRT runs on a CPU."""
