// Names and paths reach the page only through textContent and value, so they stay text.
const $ = (id) => document.getElementById(id);
const TITLES = { open: "Open", background: "Not an obstacle", dropped: "Dropped crops" };
const tickedGroups = new Set();
const tickedCrops = new Set();
let list = { groups: [], page: 0, pages: 1 };
let crops = { records: [], page: 0, pages: 1 };
let current;
let queue = Promise.resolve();
let waiting = 0;

const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const place = () => list.groups.findIndex((group) => group.id === current?.id);
const cropButtons = () => [...$("crops").querySelectorAll("button")];

async function api(path, options) {
  const response = await fetch(`/api/${path}`, options).catch(() => {
    throw new Error("cgs review does not answer: is it still running?");
  });
  const answer = await response.json();
  if (!response.ok) throw Object.assign(new Error(answer.error), { stale: response.status === 409 });
  return answer;
}

function say(text, failed = false) {
  $("message").textContent = text;
  $("message").classList.toggle("failed", failed);
}

// One step at a time, so that quick keys act on what the step before them left.
function step(action) {
  document.body.ariaBusy = ++waiting > 0;
  queue = queue
    .then(action)
    .catch((error) => say(error.message, true))
    .finally(() => (document.body.ariaBusy = --waiting > 0));
}

function showPager(id, { page, pages }) {
  const [earlier, text, later] = $(id).children;
  text.textContent = `${page + 1} / ${pages}`;
  earlier.disabled = page === 0;
  later.disabled = page === pages - 1;
}

function showButtons() {
  $("undo").disabled = !list.decisions;
  $("merge").disabled = tickedGroups.size < 2;
  $("drop").disabled = !tickedCrops.size;
  $("save").disabled = $("background").disabled = $("name").disabled = !current;
}

function item(template, ticked, id, picture) {
  const element = $(template).content.firstElementChild.cloneNode(true);
  const tick = element.querySelector("input");
  element.querySelector("img").src = `/crops/${encodeURIComponent(picture)}`;
  element.classList.toggle("ticked", (tick.checked = ticked.has(id)));
  tick.onchange = () => {
    element.classList.toggle("ticked", tick.checked);
    ticked[tick.checked ? "add" : "delete"](id);
    showButtons();
  };
  return element;
}

function groupItem(group) {
  const element = item("group", tickedGroups, group.id, group.cover);
  element.classList.add(group.state);
  element.querySelector("b").textContent = group.name || TITLES[group.state];
  element.querySelector("small").textContent = `${counted(group.size, "crop")} in ${counted(group.recordings, "recording")}`;
  element.querySelector("button").onclick = () => step(() => choose(group));
  return element;
}

function cropItem(record) {
  const element = item("crop", tickedCrops, record.id, record.id);
  element.querySelector("img").alt = record.label;
  element.querySelector("small").textContent = `${record.label} ${record.score.toFixed(2)}`;
  element.querySelector("button").onclick = () => view(record);
  return element;
}

function view({ id, box: [x0, y0, x1, y1], width, height, source, topic, frame, sightings, nearest }) {
  const shares = { left: x0 / width, top: y0 / height, width: (x1 - x0) / width, height: (y1 - y0) / height };
  for (const [side, share] of Object.entries(shares)) $("box").style[side] = `${100 * share}%`;
  $("frame").firstElementChild.src = `/frames/${encodeURIComponent(id)}`;
  const facts = [source, topic, `frame ${frame}`, `seen in ${counted(sightings, "frame")}`, `nearest to ${nearest}`];
  $("caption").textContent = facts.filter(Boolean).join(" · ");
  $("viewer").showModal();
}

async function loadGroups(query) {
  const filter = $("filter").value ? { state: $("filter").value } : {};
  list = await api(`groups?${new URLSearchParams({ page: list.page, ...filter, ...query })}`);
  $("folder").textContent = list.folder;
  $("counts").textContent = `${counted(list.records, "crop")}, ${counted(list.open, "open group")}`;
  $("names").replaceChildren(...list.names.map((name) => new Option(name)));
  $("groups").replaceChildren(...list.groups.map(groupItem));
  showPager("group-pager", list);
}

async function loadCrops(page) {
  const query = new URLSearchParams({ page, ...($("odd").checked && { odd_first: 1 }) });
  crops = current ? await api(`groups/${current.id}?${query}`) : { records: [], page: 0, pages: 1 };
  $("crops").replaceChildren(...crops.records.map(cropItem));
  showPager("crop-pager", crops);
  showButtons();
}

async function choose(group) {
  const same = group && group.id === current?.id;
  current = group;
  tickedCrops.clear();
  [...$("groups").children].forEach((element, index) => (element.ariaCurrent = index === place()));
  $("groups").children[place()]?.scrollIntoView({ block: "nearest" });
  if (document.activeElement !== $("name")) $("name").value = group?.name ?? "";
  await loadCrops(same ? crops.page : 0);
  if (!same) $("crops").scrollTop = 0;
}

async function showGroups(query) {
  await loadGroups(query);
  await choose(list.groups.find((group) => group.id === query.around) ?? list.groups[0]);
}

async function moveGroup(by) {
  const page = list.page + by;
  if (list.groups[place() + by]) return choose(list.groups[place() + by]);
  if (page < 0 || page >= list.pages) return;
  await loadGroups({ page });
  await choose(list.groups.at(by > 0 ? 0 : -1));
}

async function turnCrops(by) {
  await loadCrops(crops.page + by);
  $("crops").scrollTop = 0;
}

function moveCrop(by) {
  const buttons = cropButtons();
  const from = buttons.findIndex((button) => button.parentNode.contains(document.activeElement));
  buttons[from < 0 ? 0 : from + by]?.focus();
}

// Saves a decision, then shows the group `next`, or else the one that the decision made.
async function decide(decision, report, next) {
  const body = JSON.stringify({ ...decision, revision: list.revision });
  try {
    const { group } = await api("decisions", { method: "POST", headers: { "Content-Type": "application/json" }, body });
    tickedGroups.clear();
    await showGroups({ around: next ?? group });
    say(report);
  } catch (error) {
    if (error.stale) {
      tickedGroups.clear();
      await showGroups({});
    }
    throw error;
  }
}

async function settle(decision, report) {
  if (!current) return;
  if (tickedCrops.size) throw new Error("Drop or untick the ticked crops first");
  const next = list.groups.slice(place() + 1).find((group) => group.state === "open");
  await decide({ ...decision, groups: [current.id] }, `Saved: ${counted(current.size, "crop")} ${report}`, next?.id);
}

const drop = () =>
  decide({ action: "drop", records: [...tickedCrops] }, `Saved: ${counted(tickedCrops.size, "crop")} dropped`, current.id);

$("naming").onsubmit = (event) => {
  event.preventDefault();
  const name = $("name").value;
  $("name").blur();
  step(() => settle({ action: "name", name }, `named ${name}`));
};
$("background").onclick = () => step(() => settle({ action: "background" }, "marked as not an obstacle"));
$("drop").onclick = () => step(drop);
$("merge").onclick = () => step(() => decide({ action: "merge", groups: [...tickedGroups] }, "Saved: merged"));
$("undo").onclick = () => step(() => decide({ action: "undo" }, "Undone"));
$("odd").onchange = () => step(() => turnCrops(-crops.page));
$("filter").onchange = () => {
  $("filter").blur();
  step(() => showGroups({ page: 0 }));
};
$("viewer").onclick = () => $("viewer").close();
for (const [child, by] of [[0, -1], [2, 1]]) {
  $("group-pager").children[child].onclick = () => step(() => showGroups({ page: list.page + by }));
  $("crop-pager").children[child].onclick = () => step(() => turnCrops(by));
}

const press = (id) => () => step(() => $(id).click());
const columns = () => getComputedStyle($("crops")).gridTemplateColumns.split(" ").length;
const KEYS = {
  j: () => step(() => moveGroup(1)),
  k: () => step(() => moveGroup(-1)),
  g: () => step(() => $("groups").children[place()]?.querySelector("input").click()),
  x: () => document.activeElement.closest("#crops li")?.querySelector("input").click(),
  n: () => $("name").select(),
  b: press("background"),
  d: press("drop"),
  m: press("merge"),
  u: press("undo"),
  o: press("odd"),
  "[": () => step(() => turnCrops(-1)),
  "]": () => step(() => turnCrops(1)),
  arrowleft: () => moveCrop(-1),
  arrowright: () => moveCrop(1),
  arrowup: () => moveCrop(-columns()),
  arrowdown: () => moveCrop(columns()),
};

document.onkeydown = (event) => {
  if (event.target === $("name") && event.key === "Escape") $("name").blur();
  const typing = event.target === $("name") || event.target === $("filter");
  const action = KEYS[event.key?.toLowerCase()];
  if (!action || typing || $("viewer").open || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  if (event.repeat && "bdmu".includes(event.key.toLowerCase())) return; // A held key must not decide on unseen groups.
  if (event.key.toLowerCase() === "n") $("name").focus();
  action();
};

step(() => showGroups({}));
