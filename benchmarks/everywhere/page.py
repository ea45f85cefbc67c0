"""The requests that the page sends. Each function prepares a server and returns what is timed."""

from serving import attached

from lipwise.corpora import records


def _uploaded(server, model):
    return server("POST", "books/uploads", files=attached(model))["id"]


def teaching(use):
    def prepare(server, inputs, data):
        takes = [(record.text, record.path) for record in records(data)]
        return lambda: server("GET", f"books/{server.book(takes, use=use)}")

    return prepare


def adding(server, inputs, data):
    book, (take,) = _uploaded(server, data), records(inputs.take)

    def add():
        server("POST", f"books/{book}/takes", data={"text": take.text}, files=attached(take.path))
        server("GET", f"books/{book}")

    return add


def reading(name):
    """A taught model is a phrase book, and any other is sent with each file."""

    def prepare(server, inputs, data):
        model, paths = getattr(inputs, name), [record.path for record in records(data)]
        taught = name in ("lips", "voice")
        form = {"book": _uploaded(server, model)} if taught else {}
        sent = {} if taught else attached(model, "model")
        return lambda: [server("POST", "read", data=form, files=sent | attached(p)) for p in paths]

    return prepare
