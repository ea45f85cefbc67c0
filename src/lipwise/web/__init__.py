"""The live page, its phrase books, and the HTTP interface that they share."""
