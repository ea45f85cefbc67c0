// Building the page. Text only ever goes in as text, never as markup.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

/** The user's words, kept from changing the direction of what stands round them. */
export const words = (text) => element("bdi", {}, text);
export const quoted = (text) => element("span", {}, "“", words(text), "”");
export const counted = (count, thing) => `${count} ${thing}${count === 1 ? "" : "s"}`;
export const sleep = (seconds) => new Promise((done) => setTimeout(done, seconds * 1000));

/** `key` lets the focus come back to the button when its list is built anew. */
export function button(key, label, action, properties = {}) {
  const made = element("button", { type: "button", onclick: guarded(action), ...properties }, label);
  made.dataset.key = key;
  return made;
}

export function fill(list, children) {
  const key = list.contains(document.activeElement) && document.activeElement.dataset.key;
  list.replaceChildren(...children);
  if (!key) return;
  const buttons = [...list.querySelectorAll("[data-key]")];
  (buttons.find((each) => each.dataset.key === key) ?? buttons[0])?.focus({ preventScroll: true });
}

/** An action whose failure is shown. */
export const guarded = (action) => async (event) => {
  try {
    await action(event);
  } catch (error) {
    tell([error.message], { failed: true });
  }
};

let hiding;

/** A message that `stays` does so until it is closed. */
export function tell(parts, { undo, failed = false, stays = undo || failed } = {}) {
  clearTimeout(hiding);
  $("toast").hidden = false;
  $("toast").classList.toggle("failed", failed);
  $("toast-text").replaceChildren(...parts);
  $("undo").hidden = !undo;
  $("undo").onclick = guarded(async () => {
    dismiss();
    await undo();
  });
  if (!stays) hiding = setTimeout(dismiss, 6000);
}

export function dismiss() {
  $("toast").hidden = true;
}

/** Resolves to the value of the button that closed it. */
export function shown(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((done) => (dialog.onclose = () => done(dialog.returnValue)));
}

/** With `text`, resolves to what it was changed to; without, to true. Cancelled, to null. */
export async function ask(title, yes, text) {
  $("ask-title").textContent = title;
  $("ask-yes").textContent = yes;
  const typing = text !== undefined;
  Object.assign($("ask-text"), { hidden: !typing, required: typing, value: text ?? "" });
  return (await shown($("ask"))) ? !typing || $("ask-text").value : null;
}

export function chooseFile(accept, action) {
  const input = element("input", { type: "file", accept });
  input.onchange = guarded(() => input.files[0] && action(input.files[0]));
  input.click();
}

$("dismiss").onclick = dismiss;
addEventListener("keydown", (event) => {
  const undoing = event.key === "z" && (event.ctrlKey || event.metaKey);
  if (undoing && !event.target.matches("input") && $("undo").offsetParent) $("undo").click();
});
