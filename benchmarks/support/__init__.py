"""What the benchmarks and tests share: the makers' runtimes, datasets and baselines. None is a command."""
