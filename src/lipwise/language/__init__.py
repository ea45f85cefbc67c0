"""What may be said and how: lexicons, n-grams and grammars."""
