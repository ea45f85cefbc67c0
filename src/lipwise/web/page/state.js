// What the parts of the page share: the books, and the events that say when something changed.

import { call } from "./api.js";
import { tell } from "./dom.js";

export const state = { books: [], book: null, tab: "talk" };

const events = new EventTarget();
export const on = (name, action) => events.addEventListener(name, (event) => action(event.detail));
export const emit = (name, detail) => events.dispatchEvent(new CustomEvent(name, { detail }));

export const phraseOf = (id) => state.book?.phrases.find((phrase) => phrase.id === id);
export const taught = () => state.book?.phrases.filter((phrase) => phrase.takes.length) ?? [];

let asked = 0;

/** Fetch the books again, and open the one with this `id`, or else the last that was open. */
export async function refresh(id = state.book?.id ?? Number(localStorage.getItem("book"))) {
  const turn = ++asked;
  const books = await call("GET", "books");
  const chosen = books.find((book) => book.id === id) ?? books[0];
  const book = chosen ? await call("GET", `books/${chosen.id}`) : null;
  if (turn !== asked) return;
  Object.assign(state, { books, book });
  if (book) localStorage.setItem("book", book.id);
  emit("books");
}

let changes; // the server's count of them, when the open book was last fetched

// Keep up with other devices. A book that one deletes stays open here, since that may be undone.
on("ready", () => (changes = null));
on("view", async (view) => {
  if (view.changes === changes) return;
  changes = view.changes;
  const turn = asked;
  const book = await call("GET", `books/${state.book.id}`).catch(() => null);
  if (!book || book.id !== state.book?.id || turn !== asked || view.changes !== changes) return;
  state.book = book;
  emit("books");
});

/** Nobody has to make a book before their first phrase. */
export async function someBook() {
  if (!state.book) await refresh();
  if (!state.book) await refresh((await call("POST", "books", { name: "My phrases" })).id);
  return state.book;
}

export async function restore(kind, id) {
  await call("POST", `${kind}/${id}/restore`);
  await refresh(kind === "books" ? id : undefined);
}

export async function remove(kind, id, description) {
  await call("DELETE", `${kind}/${id}`);
  tell(["Deleted ", ...description, "."], { undo: () => restore(kind, id) });
  await refresh();
}
