// Teach: the list of phrases, and recording and reviewing their takes.

import { call } from "./api.js";
import { $, ask, button, counted, dismiss, element, fill, guarded, quoted, shown, sleep, tell } from "./dom.js";
import { editSound } from "./sound.js";
import { live, start } from "./stage.js";
import { on, phraseOf, refresh, remove, someBook, state, taught } from "./state.js";

const ENOUGH = 3; // takes
const BEAT = 0.8; // seconds for each number of the countdown

let recording = null; // the phrase, and what ends the wait for its take

function cue(large, small = [], go = false) {
  $("cue").replaceChildren(...(large ? [large, element("small", {}, ...small)] : []));
  $("cue").classList.toggle("go", go);
  $("take-cancel").hidden = !large;
  $("take-done").hidden = !go;
  document.body.classList.toggle("recording", Boolean(large));
}

/** Record `count` takes, each after a countdown. The first takes the place of `replaced`. */
async function record(phrase, count, replaced) {
  cancel();
  const own = (recording = { phrase: phrase.id, answer: () => {} });
  const going = () => recording === own;
  const origin = document.activeElement;
  dismiss();
  try {
    own.starting = true;
    if (!(await start()) || !going()) return;
    own.starting = false;
    list();
    for (let number = 1; number <= count; number++) {
      const about = [quoted(phrase.text), count > 1 ? `, take ${number} of ${count}` : ""];
      for (const beat of ["3", "2", "1"]) {
        cue(beat, about);
        if (number === 1 && beat === "3") {
          $("take-cancel").focus({ preventScroll: true });
          $("viewer").scrollIntoView({ block: "nearest" });
        }
        await sleep(BEAT);
        if (!going()) return;
      }
      cue(state.book.stream === "voice" ? "Say it now" : "Mouth it now", about, true);
      live()?.command("take", { phrase: phrase.id });
      const outcome = await new Promise((done) => (own.answer = done));
      if (!going()) return;
      if (outcome.error) throw new Error(outcome.error);
      if (replaced) await remove("takes", replaced, ["the earlier take"]);
      else await refresh();
    }
    if (!replaced) tell(["Saved ", counted(count, "take"), " of ", quoted(phrase.text), "."]);
  } finally {
    if (going()) {
      cancel();
      const again = $("phrases").querySelector(`[data-key="record ${phrase.id}"]`);
      (origin.closest("#add") ? $("new-phrase") : again)?.focus();
    }
  }
}

function cancel() {
  if (!recording) return;
  recording.answer({});
  recording = null;
  live()?.command("rest");
  cue("");
  list();
}

async function review(phrase, take, number) {
  const clip = $("review-clip");
  $("review-title").replaceChildren(quoted(phrase.text), `, take ${number}`);
  $("review-note").textContent = [
    take.odd && "This take is unlike the others. Check it, and redo it if it went wrong.",
    !take.media && "It came in an uploaded book, which holds no pictures or sound.",
  ].filter(Boolean).join(" ");
  clip.hidden = !take.media;
  clip.classList.toggle("sound-only", state.book.stream === "voice");
  if (take.media) {
    clip.src = URL.createObjectURL(await call("GET", `takes/${take.id}/media`));
    clip.play().catch(() => {});
  }
  const choice = await shown($("review"));
  clip.pause();
  URL.revokeObjectURL(clip.src);
  if (choice === "redo") await record(phrase, 1, take.id);
  if (choice === "delete") await remove("takes", take.id, ["a take of ", quoted(phrase.text)]);
}

async function reword(phrase) {
  const text = await ask("Change the words that are shown and spoken", "Save", phrase.text);
  if (text) await call("PATCH", `phrases/${phrase.id}`, { text }).then(() => refresh());
}

function card(phrase) {
  const { id, text, takes } = phrase;
  const act = (name, label, action, className = "quiet") =>
    button(`${name} ${id}`, label, action, { className, ariaLabel: `${label}: ${text}` });
  const missing = Math.max(ENOUGH - takes.length, 0);
  const seem = { lips: "Looks", voice: "Sounds", both: "Looks and sounds" }[state.book.stream];
  const alike = state.book.too_alike.filter((pair) => pair.includes(text));
  return element("li", { className: `card${recording?.phrase === id ? " current" : ""}` },
    element("div", { className: "heading" },
      element("h3", { dir: "auto" }, text),
      element("div", { className: "row" },
        act("sound", phrase.sound ? "Voice ✓" : "Voice", () => editSound(id)),
        act("edit", "Edit", () => reword(phrase)),
        act("delete", "Delete", () => remove("phrases", id, [quoted(text)]), "quiet danger"))),
    element("div", { className: "row" },
      ...takes.map((take, index) => {
        const label = `Take ${index + 1}${take.odd ? " (odd one out)" : ""}`;
        return act(`take ${take.id}`, label, () => review(phrase, take, index + 1), take.odd ? "odd" : "");
      }),
      act("record", missing ? `Record ${counted(missing, "take")}` : "Add a take",
        () => record(phrase, missing || 1), missing ? "primary" : "quiet")),
    ...alike.map((pair) => element("p", { className: "note" }, `${seem} too much like `,
      quoted(pair.find((other) => other !== text)), ". Replace one of them with a longer phrase.")));
}

function list() {
  fill($("phrases"), state.book?.phrases.toReversed().map(card) ?? []);
  const count = taught().length;
  const share = Math.round(20 * state.book?.expected_accuracy) * 5;
  const outlook = share === 100 ? "nearly all" : `about ${share}%`;
  $("expect").textContent =
    count > 1 ? `${count} phrases are taught. Judging by their takes, ${outlook} will be told apart.` : "";
}

$("add").onsubmit = guarded(async (event) => {
  event.preventDefault();
  const book = await someBook();
  const { id } = await call("POST", `books/${book.id}/phrases`, { text: $("new-phrase").value });
  $("new-phrase").value = "";
  await refresh();
  const phrase = phraseOf(id);
  if (phrase) await record(phrase, Math.max(ENOUGH - phrase.takes.length, 1));
});
$("take-done").onclick = () => live()?.command("finish");
$("take-cancel").onclick = () => {
  cancel();
  $("new-phrase").focus({ preventScroll: true });
};
addEventListener("keydown", (event) => event.key === "Escape" && recording && $("take-cancel").click());

on("books", () => (recording && !phraseOf(recording.phrase) ? cancel() : list()));
on("took", (outcome) => (recording ? recording.answer(outcome) : guarded(() => refresh())()));
on("error", (outcome) => recording?.answer(outcome));
on("lost", () => recording?.starting || cancel());
on("tab", () => {
  cancel();
  if (state.tab === "teach") live()?.command("rest");
});
