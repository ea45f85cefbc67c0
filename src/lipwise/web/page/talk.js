// Talk: showing and speaking what was mouthed, and learning from a correction.

import { call } from "./api.js";
import { $, button, dismiss, element, fill, guarded, quoted, sleep, tell, words } from "./dom.js";
import { speak } from "./speech.js";
import { capturing, live, start } from "./stage.js";
import { on, phraseOf, refresh, state, taught } from "./state.js";

const REASONS = {
  "still mouth": "The lips did not move.",
  silence: "Nothing was heard.",
  "no face": "The face was out of view.",
  "too short": "That was too short for any phrase.",
};
const TAIL = 0.25; // seconds still taken after a release, or let pass after speaking aloud

let last = null; // the utterance on show; its `start` is null once the server has forgotten it
let held = false;
let sounding = 0;
let book;

const mode = () => $("mode").querySelector(":checked").value;
const active = () => state.tab === "talk" && taught().length > 0;

function attend() {
  if (state.tab !== "talk" || held) return;
  // A book that hears must not hear the page speaking its own phrases.
  const deaf = sounding > 0 && state.book?.stream !== "lips";
  live()?.command(active() && mode() === "listen" && !deaf ? "listen" : "rest");
}

async function aloud(phrases) {
  const hears = state.book.stream !== "lips";
  sounding++;
  if (hears) attend();
  try {
    await speak(phrases);
    await sleep(TAIL);
  } finally {
    sounding--;
    if (hears) attend();
  }
}

function show() {
  const phrases = last?.phrases.map(phraseOf).filter(Boolean) ?? [];
  const kind = !last ? "waiting" : last.text ? "known" : "unknown";
  const verb = state.book?.stream === "voice" ? "Say" : "Mouth";
  const prompt = mode() === "hold" ? "Hold the button or the space bar meanwhile." : "Then keep still for a moment.";
  const lacking = capturing() ? "Waiting for the connection." : "Start the camera to talk.";
  const [text, why] = {
    waiting: live() ? [`${verb} a phrase`, prompt] : ["Not listening", lacking],
    known: [last?.text, ""],
    unknown: ["Unknown", REASONS[last?.reason] ?? "That matched no phrase, so nothing was spoken."],
  }[kind];
  $("untaught").hidden = taught().length > 0;
  $("talking").hidden = !taught().length;
  $("answer").className = `card ${kind}`;
  if ($("said").textContent !== text) $("said").textContent = text;
  $("said").classList.toggle("long", text.length > 32);
  $("why").textContent = state.book?.stream === "voice" ? why.replace("camera", "microphone") : why;
  $("again").hidden = !phrases.length;
  $("hold").hidden = mode() !== "hold";

  const choice = (phrase) => button(`${phrase.id}`, words(phrase.text), () => correct(phrase));
  const others = last?.others.map(phraseOf).filter(Boolean) ?? [];
  $("correct").hidden = !others.length;
  $("correct-title").textContent = last?.text ? "Wrong? Tap what was meant" : "Tap what was meant";
  fill($("others"), others.map(choice));
  $("every").hidden = !last || state.book.phrases.length <= others.length + phrases.length;
  fill($("all"), state.book?.phrases.map(choice) ?? []);
}

function remember(text, replacing) {
  if (replacing) $("history").firstChild?.remove();
  const time = new Date().toLocaleTimeString([], { timeStyle: "short" });
  $("history").prepend(element("li", {}, words(text), element("time", { className: "hint" }, time)));
  $("history").children[20]?.remove();
  $("earlier").hidden = false;
}

async function correct(phrase) {
  const others = [...new Set([...last.phrases, ...last.others])].filter((id) => id !== phrase.id);
  remember(phrase.text, Boolean(last.text));
  // A second tap moves the take, since one of the same content replaces it.
  if (last.start !== null && last.learnable) {
    live()?.command("correct", { start: last.start, phrase: phrase.id });
  }
  last = { ...last, text: phrase.text, phrases: [phrase.id], others: others.slice(0, 4) };
  show();
  await aloud([phrase]);
}

on("heard", guarded(async (utterance) => {
  if (state.tab !== "talk") return;
  if ($("undo").hidden) dismiss(); // whatever went wrong is over
  if (!utterance.phrases.every(phraseOf)) await refresh(); // taught on another device
  last = { ...utterance, learnable: utterance.others.length + utterance.phrases.length > 0 };
  $("said").textContent = ""; // so that a screen reader says a repeated phrase again
  show();
  if (!last.text) return;
  remember(last.text);
  await aloud(last.phrases.map(phraseOf).filter(Boolean));
}));

on("corrected", guarded(async ({ take, phrase }) => {
  const undo = () => call("DELETE", `takes/${take}`).then(() => refresh());
  // On a phone it covers the button that is held to talk.
  tell(["Learnt that as ", quoted(phraseOf(phrase).text), "."], { undo, stays: false });
  await refresh();
}));
on("error", ({ error }) => state.tab === "talk" && tell([error], { failed: true }));

async function press() {
  if (held || !active() || mode() !== "hold") return;
  if (!live()) return start();
  $("hold").ariaPressed = held = true;
  $("hold").textContent = "Let go when done";
  live().command("hold");
}

async function release() {
  if (!held) return;
  $("hold").ariaPressed = false;
  $("hold").textContent = "Hold to talk";
  await sleep(TAIL);
  if (held) live()?.command("finish");
  held = false;
}

const holdKey = (event) =>
  event.target === $("hold")
    ? [" ", "Enter"].includes(event.key)
    : event.key === " " && !event.target.matches("button, select, summary, input:not([name=mode])");

$("hold").onpointerdown = guarded((event) => {
  $("hold").setPointerCapture(event.pointerId);
  return press();
});
$("hold").onlostpointercapture = release;
$("hold").oncontextmenu = (event) => event.preventDefault();
// A screen reader or a switch can only click: once to begin, and once to end.
$("hold").onclick = guarded((event) => event.detail === 0 && (held ? release() : press()));
addEventListener("blur", release);
for (const [name, action] of [["keydown", press], ["keyup", release]]) {
  addEventListener(name, guarded((event) => {
    if (!active() || mode() !== "hold" || !holdKey(event)) return;
    event.preventDefault();
    return event.repeat || action();
  }));
}

$("again").onclick = guarded(() => aloud(last.phrases.map(phraseOf).filter(Boolean)));
$("mode").querySelector(`[value=${localStorage.getItem("mode") === "hold" ? "hold" : "listen"}]`).checked = true;
$("mode").onchange = () => {
  localStorage.setItem("mode", mode());
  update();
};

function update() {
  if (book !== state.book?.id) [book, last] = [state.book?.id, null];
  show();
  attend();
}

for (const name of ["books", "tab", "ready"]) on(name, update);
on("lost", () => {
  if (last) last.start = null;
  show();
});
