"""The public verbs. Each command of the command line is one call of something here."""
