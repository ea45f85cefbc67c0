// The camera's corner of the page: starting and stopping it, and advice on the picture.

import { Capture, remedy } from "./capture.js";
import { $, element, guarded } from "./dom.js";
import { Link } from "./link.js";
import { emit, on, someBook, state } from "./state.js";

const DEVICES = { lips: "camera", voice: "microphone", both: "camera and microphone" };
const ADVICE = {
  "no face": "No face in view. Point the camera at the whole face.",
  "too dark": "Too dark. Put a light in front of the face.",
  "too far": "Too far. Bring the camera closer.",
  "turned away": "Turned away. Face the camera.",
  someone: "The speaker is out of view. Someone else is there.",
  slow: "The picture is too slow to read well. Add light, or move nearer to the router.",
  lost: "Not connected.",
};
const STEADY = 700; // ms for which advice must hold before it is shown
const SLOWEST = 10; // pictures a second

let running = null; // the book, its capture and its link
let wanted = false;
let advice = { name: undefined, since: 0 };
let pace = { time: 0, pictures: 0, slow: false };
let awake;

const use = () => state.book?.stream ?? "lips";
export const capturing = () => Boolean(running);
export const live = () => (running?.link?.ready ? running.link : null);

/** Resolves to whether the camera is now running and connected. */
export async function start(deviceId) {
  wanted = true;
  const book = await someBook();
  if (running?.book !== book.id || deviceId) open(book, deviceId);
  return (await running.started) && Boolean(live());
}

function open(book, deviceId) {
  close();
  const own = (running = { book: book.id });
  own.started = new Promise((done) => (own.settle = done));
  own.capture = new Capture($("camera"), {
    wantsPicture: () => own.link?.wantsPicture(),
    picture: (time, jpeg) => own.link.send(time, 0, jpeg),
    sound(time, rate, samples) {
      const peak = samples.reduce((most, each) => Math.max(most, each), 1e-3);
      $("level").value = 1 + Math.log10(peak) / 3;
      own.link?.send(time, rate, samples);
    },
    ended: () => stop(`The ${DEVICES[book.stream]} stopped. Check that it is plugged in.`),
  });
  gate(`Starting the ${DEVICES[book.stream]}. If the browser asks, choose Allow.`);
  own.capture.start(book.stream, deviceId).then(
    () => running === own && opened(own, book),
    (error) => running === own && stop(remedy(error, DEVICES[book.stream])),
  );
}

async function opened(own, book) {
  own.link = new Link(book.id);
  gate("");
  $("viewer").classList.toggle("blind", book.stream === "voice");
  $("level").hidden = book.stream === "lips";
  keepAwake();
  const cameras = (await navigator.mediaDevices.enumerateDevices()).filter(
    (device) => device.kind === "videoinput" && book.stream !== "voice",
  );
  $("device").replaceChildren(...cameras.map((c) => element("option", { value: c.deviceId }, c.label)));
  $("device").value = own.capture.deviceId;
  $("device").hidden = cameras.length < 2 || running !== own;
}

function close() {
  if (!running) return;
  running.capture.stop();
  running.link?.close();
  running.settle(false);
  running = null;
  awake?.release();
  emit("lost");
}

function stop(reason) {
  wanted = false;
  close();
  const device = DEVICES[use()];
  gate(reason ?? `The ${device} is off. What it picks up goes only to your own computer.`);
  $("start").hidden = false;
  $("start").textContent = reason ? "Try again" : `Start the ${device}`;
}

function gate(text) {
  const focused = [$("start"), $("stop")].includes(document.activeElement);
  $("gate-text").textContent = text;
  $("gate").hidden = !text;
  $("viewer").classList.toggle("off", Boolean(text));
  $("stop").textContent = `Turn off the ${DEVICES[use()]}`;
  $("stop").hidden = $("advice").hidden = Boolean(text);
  $("start").hidden = $("level").hidden = $("device").hidden = $("switch").hidden = true;
  if (focused) queueMicrotask(() => $(text ? "start" : "stop").focus());
}

/** A bedside tablet must not fall asleep. The browser gives this up whenever the page is hidden. */
async function keepAwake() {
  if (!running || document.hidden) return;
  awake = await navigator.wakeLock?.request("screen").catch(() => null);
}

function advise(name, atOnce = false) {
  const now = performance.now();
  if (name !== advice.name) advice = { name, since: now };
  const text = ADVICE[name] ?? (use() === "voice" ? "Listening." : "The picture is good.");
  if ((atOnce || now - advice.since > STEADY) && $("advice").textContent !== text) {
    $("advice").textContent = text;
    $("advice").classList.toggle("good", !name);
  }
}

on("ready", () => {
  running.settle(true);
  pace = { time: performance.now(), pictures: 0, slow: false };
  $("advice").textContent = "";
});
on("refused", ({ error }) => stop(error));
on("lost", () => {
  $("frame").hidden = true;
  advise("lost", true);
});
on("view", (view) => {
  const [now, pictures] = [performance.now(), view.pictures - view.dropped];
  if (now - pace.time > 3000) {
    const rate = ((pictures - pace.pictures) / (now - pace.time)) * 1000;
    pace = { time: now, pictures, slow: use() !== "voice" && rate < SLOWEST && now - pace.time < 5000 };
  }
  const name = view.advice === "no face" && view.company ? "someone" : view.advice;
  advise(name ?? (pace.slow ? "slow" : null), !$("advice").textContent);
  $("switch").hidden = !(view.company || document.activeElement === $("switch"));
  $("frame").hidden = !view.face;
  $("frame").classList.toggle("speaking", view.speaking);
  ["left", "top", "width", "height"].forEach((side, index) => {
    if (view.face) $("frame").style[side] = `${100 * view.face[index]}%`;
  });
});

/** The camera is on only while it is on the screen. */
function follow() {
  $("stage").hidden = !["talk", "teach"].includes(state.tab);
  if ($("stage").hidden) close();
  else if (wanted && state.book) running?.book === state.book.id || open(state.book);
  else if (running || wanted || $("start").textContent !== "Try again") stop();
}

on("tab", follow);
on("books", () => (wanted && !state.book ? stop() : follow()));
$("start").onclick = guarded(() => start());
$("stop").onclick = () => stop();
$("switch").onclick = () => live()?.command("switch");
$("device").onchange = guarded(() => start($("device").value));
document.addEventListener("visibilitychange", keepAwake);
