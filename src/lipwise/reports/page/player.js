// Playing stretches of recordings. A page that is opened as a file may not read their samples, so
// one media element plays them all.

const $ = (selector, root = document) => root.querySelector(selector);
const content = JSON.parse($("#content").textContent);
const player = $("#player");

const CONTEXT = 1.5; // seconds on either side
const GAP = 350; // milliseconds between the clips of a group
const TICK = 4; // milliseconds

let turn = 0; // whatever was started under another number has been stopped
let loaded = null;

const sleep = (milliseconds) => new Promise((wake) => setTimeout(wake, milliseconds));

function tell(message, warning = false) {
  $("#status").textContent = message;
  $("#status").className = warning ? "warning" : "";
}

// Whether that event comes, and not an error.
function reached(event) {
  return new Promise((resolve) => {
    player[`on${event}`] = () => resolve(true);
    player.onerror = () => resolve(false);
  });
}

async function load(recording) {
  if (loaded === recording && !player.error) return true;
  loaded = null;
  for (const url of recording.urls) {
    player.src = url;
    if (await reached("loadedmetadata")) {
      loaded = recording;
      return true;
    }
  }
  return false;
}

function seek(time) {
  player.currentTime = time;
  return reached("seeked");
}

function stop() {
  turn += 1;
  player.pause();
  $("#stop").disabled = true;
  $("li.playing")?.classList.remove("playing");
}

async function sound([number, start, end], margin, mine) {
  const recording = content.recordings[number];
  const from = Math.max(start - margin, 0);
  const ready = (await load(recording)) && mine === turn && (await seek(from));
  if (mine !== turn || (ready && from >= player.duration)) return; // it would play from the top
  const started = ready && (await player.play().then(() => true, () => false));
  if (mine !== turn) return;
  if (!started) {
    tell(`${recording.path} cannot be played. Check that it is still there and whole, or try Chrome.`, true);
    return;
  }
  player.hidden = !recording.video;
  // The element's own time is that of the loudspeaker, and what is on its way there cannot be
  // called back. So a timer ends the clip, for as long as the element keeps up with it.
  const began = performance.now();
  const left = () => {
    const passed = (performance.now() - began) / 1000;
    return end + margin - Math.min(from + passed, player.currentTime + 0.3);
  };
  while (mine === turn && !player.paused && !player.error && left() > 0.001) {
    player.classList.toggle("inside", start <= player.currentTime && player.currentTime < end);
    await sleep(Math.min(left() * 1000, TICK));
  }
  if (mine !== turn) return;
  player.pause();
  if (recording.video) await seek(end + margin - 0.001); // the picture lags as the sound does
}

// `entries` gives each clip with its element, only when its turn comes.
async function play(entries, margin = 0) {
  stop();
  tell("");
  const mine = turn;
  $("#stop").disabled = false;
  for (const [clip, item] of entries) {
    item.classList.add("playing");
    await sound(clip, margin, mine);
    if (mine === turn) await sleep(GAP);
    if (mine !== turn) return;
    item.classList.remove("playing");
  }
  stop();
}

$("#stop").onclick = stop;
addEventListener("keydown", (event) => event.key === "Escape" && stop());
