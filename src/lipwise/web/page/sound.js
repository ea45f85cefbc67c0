// The dialog in which a phrase gets a recorded voice.

import { call, form } from "./api.js";
import { remedy } from "./capture.js";
import { $, chooseFile, quoted, shown } from "./dom.js";
import { play } from "./speech.js";
import { phraseOf, refresh, remove } from "./state.js";

const LONGEST = 30_000; // ms

let phrase;
let recorder = null;

function show(note = "") {
  const sound = phraseOf(phrase)?.sound;
  $("sound-state").textContent = note;
  $("sound-record").textContent = recorder ? "Stop and save" : sound ? "Record anew" : "Record";
  $("sound-play").hidden = $("sound-remove").hidden = !sound || Boolean(recorder);
  $("sound-file").hidden = Boolean(recorder);
}

/** The page's own messages would lie behind the dialog. */
const reporting = (action) => (value) => action(value).catch((error) => show(error.message));

const save = reporting(async (file) => {
  await call("PUT", `phrases/${phrase}/sound`, form({ file }));
  await refresh();
  show("Saved.");
});

async function record() {
  const media = await navigator.mediaDevices.getUserMedia({ audio: true }).catch((error) => {
    throw new Error(remedy(error, "microphone"));
  });
  const release = () => media.getTracks().forEach((track) => track.stop());
  if (recorder || !$("sound").open) return release();
  const own = (recorder = new MediaRecorder(media));
  own.ondataavailable = ({ data }) => {
    recorder = null;
    release();
    if ($("sound").open) save(new File([data], "The recording"));
  };
  own.start();
  setTimeout(() => own.stop(), LONGEST);
  show("Recording. Say the phrase now.");
}

export async function editSound(id) {
  phrase = id;
  const { text } = phraseOf(id);
  $("sound-title").replaceChildren("A voice for ", quoted(text));
  show();
  const choice = await shown($("sound"));
  recorder?.stop();
  if (choice === "remove") await remove("sounds", phraseOf(id).sound, ["the voice of ", quoted(text)]);
}

$("sound-record").onclick = reporting(async () => (recorder ? recorder.stop() : record()));
$("sound-file").onclick = () => chooseFile("audio/*,video/*", save);
$("sound-play").onclick = reporting(() => play(phraseOf(phrase).sound));
