
// The list of groups, of which only what is looked at is ever built.

const GROUPS = 20; // at a time
const FIRST_CLIPS = 12;
const MORE_CLIPS = 120;

let waiting = []; // the numbers of the groups that are still to be shown

const copyOf = (template) => $(template).content.firstElementChild.cloneNode(true);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function clock(seconds) {
  const text = new Date(Math.round(seconds * 1000)).toISOString().slice(11, 22);
  return text.replace(/^00:0?|^0/, "");
}

// One clip of each list takes the Tab key, and the arrows lead to the others.
function reachable(item, is) {
  for (const button of item.children) button.tabIndex = is ? 0 : -1;
  item.classList.toggle("current", is);
}

function addClip(list, clip, place) {
  const [number, start, end, score, note] = clip;
  const { name, path } = content.recordings[number];
  const item = copyOf("#clip");
  const [main, context, cross] = item.children;
  const what = `${name} at ${clock(start)}`;
  const facts = [clock(start), `${Math.round((end - start) * 1000)} ms`, score?.toFixed(2)];
  $("b", item).textContent = facts.filter(Boolean).join(" · ");
  $("small", item).textContent = [note, name].filter(Boolean).join(" · ");
  main.title = `${path}\n${start.toFixed(3)} to ${end.toFixed(3)} s${score === null ? "" : `, score ${score}`}`;
  main.ariaLabel = [`Play ${what}`, ...facts.slice(1), note].filter(Boolean).join(", ");
  context.ariaLabel = `In context: ${what}`;
  cross.ariaLabel = `Strike out ${what}`;
  const mark = () => {
    cross.ariaPressed = item.classList.toggle("struck", Boolean(kept.struck[place]));
  };
  main.onclick = () => play([[clip, item]]);
  context.onclick = () => play([[clip, item]], CONTEXT);
  cross.onclick = () => {
    if (!(content.namable && place)) return;
    strike(place);
    mark();
  };
  item.addEventListener("focusin", () => {
    reachable($(".current", list), false);
    reachable(item, true);
  });
  item.onkeydown = (event) => {
    const act = {
      arrowleft: () => item.previousElementSibling?.firstElementChild.focus(),
      arrowright: () => item.nextElementSibling?.firstElementChild.focus(),
      c: context.onclick,
      x: cross.onclick,
    }[event.key.toLowerCase()];
    if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    act();
  };
  mark();
  reachable(item, !list.children.length);
  list.append(item);
}

function section(number) {
  const { title, note, examples, clips } = content.groups[number];
  const element = copyOf("#group");
  const [list, more, name, all] = [".clips", ".more", "input", ".all"].map((each) => $(each, element));
  const extend = (count) => {
    const first = list.children.length;
    clips.slice(first, first + count).forEach((clip, n) => addClip(list, clip, `${number} ${first + n}`));
    const rest = clips.length - list.children.length;
    more.textContent = `Show ${rest > MORE_CLIPS ? `${MORE_CLIPS} of ` : ""}${rest.toLocaleString("en")} more`;
    more.hidden = !rest;
    return list.children[first];
  };
  function* inTurn() {
    yield* examples.map((clip, n) => [clip, $(".examples", element).children[n]]);
    for (const [n, clip] of clips.entries()) {
      const item = list.children[n] ?? extend(FIRST_CLIPS);
      if (!kept.struck[`${number} ${n}`]) yield [clip, item];
    }
  }
  $("h2", element).textContent = title;
  $(".head p", element).textContent = note || counted(clips.length, "clip");
  name.ariaLabel = `Name of ${title}`;
  name.value = kept.names[number] ?? "";
  name.oninput = () => rename(number, name.value);
  all.ariaLabel = `Play all of ${title}`;
  all.disabled = !(clips.length + examples.length);
  all.onclick = () => play(inTurn());
  more.onclick = () => extend(MORE_CLIPS).firstElementChild.focus();
  for (const clip of examples) addClip($(".examples", element), clip, null);
  extend(FIRST_CLIPS);
  return element;
}

function further() {
  const added = waiting.splice(0, GROUPS).map(section);
  $("#groups").append(...added);
  $("#further").hidden = !waiting.length;
  nearing.unobserve($("#further")); // so that it tells again if the end is still near
  nearing.observe($("#further"));
  return added[0];
}

function show() {
  const wanted = $("#filter").value.trim().normalize().toLowerCase();
  waiting = [...content.groups.keys()].filter((number) => [content.groups[number].title, kept.names[number]]
    .some((text) => text?.normalize().toLowerCase().includes(wanted)));
  tell(wanted ? `${counted(waiting.length, "group")} found` : "");
  $("#groups").replaceChildren();
  further();
}

const nearing = new IntersectionObserver((seen) => seen.at(-1).isIntersecting && further(), { rootMargin: "600px" });
const total = content.groups.reduce((sum, group) => sum + group.clips.length, 0);
$("#summary").textContent = `${counted(total, "clip")} in ${counted(content.groups.length, "group")}, the best of each first.`
  + (content.namable ? ` A name is saved with its group's first ${content.best} clips that are not struck out.` : "");
$("#further").onclick = () => $(".all", further()).focus();
$("#filter").oninput = show;
addEventListener("storage", (event) => { // from the same page in another tab
  if (event.key !== KEY) return;
  kept = stored(KEY) ?? kept;
  show();
});
show();
