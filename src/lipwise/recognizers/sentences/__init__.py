"""Sentences by the noisy channel: an acoustic model, a lexicon, a language and one decoder."""
