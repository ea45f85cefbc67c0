// Saying a phrase aloud: in its own recording, or by a voice that works on this device.

import { call } from "./api.js";
import { $, element, sleep } from "./dom.js";
import { on, state } from "./state.js";

const SILENT = "none";
const SCRIPTS = {
  Arabic: ["ar", "fa", "ur"], Hebrew: ["he"], Cyrillic: ["ru", "uk", "bg", "sr"], Greek: ["el"],
  Hiragana: ["ja"], Katakana: ["ja"], Han: ["zh", "ja"], Hangul: ["ko"], Thai: ["th"],
  Devanagari: ["hi", "mr", "ne"], Bengali: ["bn"], Tamil: ["ta"],
};
const player = new Audio(); // one element, since a tablet lets only one that was tapped play freely
const recordings = new Map();

/** Any other voice would send the words to its maker's servers. */
const voices = () => window.speechSynthesis?.getVoices().filter((voice) => voice.localService) ?? [];
const setting = () => `voice ${state.book?.id}`;

function voiceFor(text) {
  const own = voices();
  const chosen = own.find((voice) => voice.voiceURI === $("voice").value);
  const script = Object.keys(SCRIPTS).find((name) => RegExp(`\\p{Script=${name}}`, "u").test(text));
  const languages = SCRIPTS[script] ?? navigator.languages.flatMap((tag) => [tag, tag.split("-")[0]]);
  const speaking = languages.flatMap((tag) => own.filter((voice) => voice.lang.startsWith(tag)));
  return chosen ?? speaking.find((voice) => voice.default) ?? speaking[0] ?? own[0];
}

export async function play(sound) {
  if (!recordings.has(sound)) {
    recordings.set(sound, URL.createObjectURL(await call("GET", `sounds/${sound}/media`)));
  }
  player.src = recordings.get(sound);
  await player.play().catch(() => {});
  if (!player.paused) await new Promise((done) => player.addEventListener("pause", done, { once: true }));
}

async function say(text) {
  const voice = voiceFor(text);
  if (!voice) return;
  const utterance = Object.assign(new SpeechSynthesisUtterance(text), { voice, lang: voice.lang });
  const over = new Promise((done) => (utterance.onend = utterance.onerror = done));
  speechSynthesis.speak(utterance);
  await Promise.race([over, sleep(3 + text.length / 5)]); // some voices never report their end
}

let latest = 0;

/** Resolves when all is said, or when something newer has cut in. */
export async function speak(phrases) {
  const turn = ++latest;
  window.speechSynthesis?.cancel();
  player.pause();
  for (const phrase of $("voice").value === SILENT ? [] : phrases) {
    if (turn === latest) await (phrase.sound ? play(phrase.sound) : say(phrase.text));
  }
}

function list() {
  const options = [
    ["", "Automatic"],
    ...voices().map((voice) => [voice.voiceURI, `${voice.name} (${voice.lang})`]),
    [SILENT, "Silent"],
  ];
  const chosen = localStorage.getItem(setting());
  $("voice").replaceChildren(
    ...options.map(([value, name]) => element("option", { value, selected: value === chosen }, name)),
  );
  $("voiceless").hidden = voices().length > 0 || Boolean(state.book?.phrases.every((p) => p.sound));
}

on("books", list);
window.speechSynthesis?.addEventListener("voiceschanged", list);
$("voice").onchange = () => localStorage.setItem(setting(), $("voice").value);

// Safari lets a page make sound later only if it first did so during a tap.
addEventListener("click", () => {
  player.load();
  const [voice] = voices();
  if (voice) speechSynthesis.speak(Object.assign(new SpeechSynthesisUtterance(""), { voice }));
}, { once: true, capture: true });
