"""Pictures to mouth crops: detect a face, follow it, and cut its mouth out level and to scale."""
