"""Training networks and exporting them. Importing this needs the `train` extra."""
