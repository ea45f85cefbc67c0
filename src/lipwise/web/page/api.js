// Calls to the server, and what to say when it cannot be reached.

import { $ } from "./dom.js";

const MAX_UPLOAD_BYTES = 2 ** 31;
export const LOST =
  "The connection to lipwise is lost. Check that “lipwise serve” is still running on the " +
  "computer, and that this device is on its network. Everything taught is saved, and this page " +
  "reconnects by itself.";
const UNPAIRED =
  "This device is not paired. On the computer that runs lipwise, open Books and scan the code.";

export function banner(text) {
  if ($("offline").textContent !== text) $("offline").textContent = text;
  $("offline").hidden = !text;
}

/** The server's one-line messages, as sentences. */
export const sentence = (text) =>
  `${/^[^ ]*\.\w+:/.test(text) ? text : text[0].toUpperCase() + text.slice(1)}.`;

export async function call(method, path, content, headers = {}) {
  const json = content && !(content instanceof FormData);
  if (json) headers["Content-Type"] = "application/json";
  let response;
  try {
    const body = json ? JSON.stringify(content) : content;
    response = await fetch(`api/${path}`, { method, headers, body });
  } catch {
    banner(LOST);
    throw new Error("That was not done, since lipwise cannot be reached. Try again when it is back.");
  }
  banner(response.status === 401 ? UNPAIRED : "");
  if (response.status === 204) return null;
  const type = response.headers.get("Content-Type");
  const answer = await (type === "application/json" ? response.json() : response.blob());
  if (!response.ok) throw new Error(sentence(answer.error ?? "lipwise could not do that"));
  return answer;
}

export function form(fields) {
  const made = new FormData();
  for (const [name, value] of Object.entries(fields)) {
    if (value.size > MAX_UPLOAD_BYTES) throw new Error("That file is over 2 GB; cut it shorter.");
    made.append(name, value);
  }
  return made;
}

/** The token comes once, in the link that the QR code holds, and is traded for a cookie. */
export async function pair() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return;
  await call("POST", "pairing", null, { Authorization: `Bearer ${token}` });
  history.replaceState(null, "", location.pathname);
}
