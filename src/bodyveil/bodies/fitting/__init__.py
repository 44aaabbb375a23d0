"""The parts of `bodies.fit`: the terms of its objective, and the solver."""
