// Starting the page, and moving between its sections.

import { pair } from "./api.js";
import { $, dismiss } from "./dom.js";
import "./file.js";
import { emit, refresh, state } from "./state.js";
import "./talk.js";
import "./teach.js";

const RETRY = 2000; // ms
const links = [...document.querySelectorAll("nav a")];

/** Another device may have changed the books. A failure shows its own banner. */
const catchUp = () => pair().then(() => refresh()).catch(() => {});

function turn() {
  const current = links.find((link) => link.hash === location.hash) ?? links[0];
  state.tab = current.hash.slice(1);
  for (const link of links) {
    link.ariaCurrent = link === current ? "page" : null;
    $(link.hash.slice(1)).hidden = link !== current;
  }
  document.title = `${current.textContent} – lipwise`;
  if ($("undo").hidden) dismiss();
  scrollTo(0, 0);
  emit("tab");
}

addEventListener("hashchange", () => {
  turn();
  catchUp();
});
document.addEventListener("visibilitychange", () => document.hidden || catchUp());
setInterval(() => $("offline").hidden || catchUp(), RETRY);
await catchUp();
turn();
emit("books");
