// File: reading a dropped or chosen recording with a book, or with any model file.

import { call, form } from "./api.js";
import { upload } from "./books.js";
import { $, button, chooseFile, element, guarded, words } from "./dom.js";
import { on, state } from "./state.js";

const OWN = "file";

let recording = null;
let model = null;
let asked = 0;

function readers(chosen) {
  const options = state.books.map(({ id, name }) => [`${id}`, name]);
  if (model) options.push([OWN, model.name]);
  $("reader").replaceChildren(
    ...options.map(([value, name]) => element("option", { value, selected: value === chosen }, name)),
  );
  $("reader").parentNode.hidden = !options.length;
}

function row(word) {
  const playing = () => {
    $("playback").currentTime = word.start;
    $("playback").play().catch(() => {});
  };
  return element("li", {},
    button(word.start, `${word.start.toFixed(1)}–${word.end.toFixed(1)} s`, playing, { className: "quiet" }),
    words(word.text ?? "Unknown"),
    element("span", { className: "hint" }, word.reason ?? `${Math.round(100 * word.score)}%`));
}

function say(text, failed = false) {
  $("result-text").textContent = text;
  $("result-text").className = failed ? "note" : "";
}

async function read(file = recording) {
  if (!(recording = file)) return;
  const [turn, reader] = [++asked, $("reader").value];
  $("result").hidden = false;
  $("result-name").textContent = file.name;
  $("words").replaceChildren();
  URL.revokeObjectURL($("playback").src);
  $("playback").hidden = true;
  $("playback").src = URL.createObjectURL(file);
  if (!reader) return say("Choose a model file to read it with, or teach a book first.", true);
  say("Reading…");
  try {
    const by = reader === OWN ? { model } : { book: reader };
    const reading = await call("POST", "read", form({ file, ...by, cropped: $("cropped").checked }));
    if (turn !== asked) return;
    const all = [...reading.words, ...reading.unknown].sort((a, b) => a.start - b.start);
    say(reading.words.length > 12 ? `${reading.words.length} phrases` : (reading.text ?? "Unknown"));
    $("words").replaceChildren(...all.map(row));
    $("result").scrollIntoView({ block: "nearest" });
  } catch (error) {
    if (turn === asked) say(error.message, true);
  }
}

function readWith(file) {
  model = file;
  readers(OWN);
  return read();
}

async function dropped(files) {
  const isModel = (file) => /\.lipwise$/i.test(file.name);
  const [own, clip] = [files.find(isModel), files.find((file) => !isModel(file))];
  if (own && !clip && state.tab !== "file") return upload(own);
  location.hash = "file";
  recording = clip ?? recording;
  return own ? readWith(own) : read();
}

for (const name of ["dragover", "dragleave", "drop"]) {
  addEventListener(name, guarded((event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", name === "dragover");
    return name === "drop" && dropped([...event.dataTransfer.files]);
  }));
}

on("books", () => readers($("reader").value === OWN ? OWN : `${state.book?.id}`));
on("tab", () => $("playback").pause());
$("playback").onloadeddata = () => ($("playback").hidden = false);
$("choose").onclick = () => chooseFile("", read);
$("choose-model").onclick = () => chooseFile("", readWith);
$("reader").onchange = $("cropped").onchange = () => read();
