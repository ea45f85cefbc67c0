
// The names that are typed and the clips that are struck out. The browser keeps them, and saves
// them as a manifest.

const PREFIX = "lipwise names ";
const KEY = PREFIX + content.key;
const FILE = "named-words.csv";

function stored(key) {
  try {
    return JSON.parse(localStorage.getItem(key));
  } catch {
    return null;
  }
}

// Names by the number of their group; "group clip" for each that is struck out.
let kept = stored(KEY) ?? { names: {}, struck: {} };

// An apostrophe leads what a spreadsheet would take for a formula, a number or a date.
const converted = new RegExp(content.converted, "i");
const cell = (text) => `"${converted.test(text) ? "'" : ""}${text.replaceAll('"', '""')}"`;

function manifest() {
  return Object.entries(kept.names).flatMap(([group, name]) => content.groups[group].clips
    .filter((_, index) => !kept.struck[`${group} ${index}`])
    .slice(0, content.best)
    .map(([number, start, end]) => [
      cell(content.recordings[number].path), start.toFixed(4), end.toFixed(4), cell(name),
      cell(content.groups[group].title),
    ].join(",")));
}

function keep() {
  try {
    localStorage.setItem(KEY, JSON.stringify({ ...kept, page: location.pathname, rows: manifest() }));
  } catch {
    tell("This browser cannot keep the names. Save them before you leave.", true);
  }
}

function rename(group, name) {
  if (name.trim()) kept.names[group] = name.trim().replace(/\s+/g, " ").normalize();
  else delete kept.names[group];
  keep();
}

function strike(place) {
  if (kept.struck[place]) delete kept.struck[place];
  else kept.struck[place] = true;
  keep();
}

function save(rows, download) {
  if (!rows.length) {
    tell("There is nothing to save. Type a name beside a group first.", true);
    return;
  }
  const text = ["\ufeffpath,start,end,text,group", ...rows, ""].join("\r\n");
  const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download }).click();
  tell(`Saved among your downloads. Next: lipwise teach ${download} --out my.lipwise`);
}

// A page that was written over this one must not cost the names typed into it.
function offerEarlier() {
  for (const key of Object.keys(localStorage)) {
    const earlier = key.startsWith(PREFIX) && key !== KEY && stored(key);
    if (earlier?.page !== location.pathname || !earlier.rows.length) continue;
    const line = Object.assign(document.createElement("p"), { className: "warning" });
    const button = Object.assign(document.createElement("button"), { textContent: "Save earlier names" });
    button.onclick = () => save(earlier.rows, `earlier-${FILE}`);
    const names = [...new Set(Object.values(earlier.names))];
    const some = names.slice(0, 3).join(", ") + (names.length > 3 ? ", …" : "");
    line.append(`Names were typed here for other groups (${some}). `, button);
    $("#earlier").append(line);
  }
}

$("#save").onclick = () => save(manifest(), FILE);
document.body.classList.toggle("namable", content.namable);
try {
  offerEarlier();
} catch {
  // Storage is switched off, which `keep` tells of.
}
