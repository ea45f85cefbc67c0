// Books: making, choosing, moving and deleting them, and pairing a tablet.

import { call, form } from "./api.js";
import { $, ask, button, chooseFile, counted, element, fill, guarded, quoted, tell } from "./dom.js";
import { on, refresh, remove, restore, state } from "./state.js";

const READS = { lips: "reads lips", voice: "hears a voice", both: "reads lips and hears a voice" };
const KINDS = { books: "The book ", phrases: "", takes: "A take of ", sounds: "The voice of " };

async function download({ id, name }) {
  const href = URL.createObjectURL(await call("GET", `books/${id}/file`));
  element("a", { href, download: `${name.slice(0, 60)}.lipwise` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

async function rename({ id, name }) {
  const changed = await ask("Rename the book", "Save", name);
  if (changed) await call("PATCH", `books/${id}`, { name: changed }).then(() => refresh());
}

export async function upload(file) {
  const book = await call("POST", "books/uploads", form({ file }));
  await refresh(book.id);
  tell(["Added ", quoted(book.name), `, with ${counted(book.phrases.length, "phrase")}.`]);
}

function card(book) {
  const current = book.id === state.book.id;
  const act = (label, action, className = "") =>
    button(`${label} ${book.id}`, label, action, { className, ariaLabel: `${label}: ${book.name}` });
  const about = `${counted(book.phrases, "phrase")}; ${READS[book.stream]}${current ? "; in use" : ""}`;
  return element("li", { className: `card${current ? " current" : ""}` },
    element("div", { className: "heading" },
      element("h3", { dir: "auto" }, book.name),
      element("p", { className: "hint" }, about)),
    element("div", { className: "row" },
      !current && act("Use", () => refresh(book.id), "primary"),
      act("Download", () => download(book)),
      act("Rename", () => rename(book)),
      act("Delete", () => remove("books", book.id, ["the book ", quoted(book.name)]), "danger")));
}

function deleted({ kind, id, text, book }) {
  const name = element("span", {}, KINDS[kind], quoted(text), book && " in ", book && quoted(book));
  const ariaLabel = `Restore: ${name.textContent}`;
  return element("li", {}, name, button(`${kind} ${id}`, "Restore", () => restore(kind, id), { ariaLabel }));
}

async function show() {
  $("book").replaceChildren(...state.books.map(({ id, name }) => element("option", { value: id }, name)));
  $("book").value = state.book?.id;
  $("book").hidden = !state.book;
  fill($("shelf"), state.books.map(card));
  if (state.tab !== "books") return;
  const [gone, { tablet, links }] = await Promise.all([call("GET", "deleted"), call("GET", "pairing")]);
  fill($("deleted"), gone.map(deleted));
  $("bin").hidden = !gone.length;
  $("tablet").hidden = tablet;
  $("shared").hidden = !links.length;
  $("unshared").hidden = links.length > 0;
  if (links.length && $("links").textContent !== links.join("\n")) {
    $("links").textContent = links.join("\n");
    $("code").src = `api/pairing/code.svg?${Date.now()}`;
  }
}

on("books", guarded(show));
$("book").onchange = guarded(() => refresh(Number($("book").value)));
$("upload").onclick = () => chooseFile("", upload); // tablets grey out suffixes that they do not know
$("new-book").onsubmit = guarded(async (event) => {
  event.preventDefault();
  const book = await call("POST", "books", { name: $("book-name").value, use: $("book-use").value });
  $("new-book").reset();
  await refresh(book.id);
  location.hash = "teach";
});
$("erase").onclick = guarded(async () => {
  if (!(await ask("Erase all that was deleted? This cannot be undone.", "Erase"))) return;
  await call("DELETE", "deleted");
  tell(["Erased."]);
  await refresh();
});
$("unpair").onclick = guarded(async () => {
  if (!(await ask("Unpair all devices? Each will have to scan the new code.", "Unpair"))) return;
  await call("DELETE", "pairing");
  await show();
});
