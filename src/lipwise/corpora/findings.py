"""The folder that `discover` writes, once some of its clusters have been given names."""

BEST = 5  # tokens of each named cluster that become examples
