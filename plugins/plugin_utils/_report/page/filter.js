// The controls, the list that follows them, and the history.

const byId = (id) => document.getElementById(id);
const [search, show, least, fleet] = ["search", "show", "least", "fleet"].map(byId);
const NO_FILTER = { search: "", show: "node", least: "1" };

function showPods(node, query) {
  const kinds = node.pods.map((pod) => podMatch(node, pod, query).kind);
  node.pods.forEach((pod, position) => (pod.row.className = kinds[position] ?? ""));
  const hasMatch = kinds.some(Boolean);
  if (hasMatch !== node.element.classList.contains("has-match")) {
    node.element.classList.toggle("has-match", hasMatch);
    node.element.querySelector(".pods").open = hasMatch;
  }
}

function arrange(ordered) {
  const list = byId("nodes");
  const elements = ordered.map((node) => node.element);
  if (elements.some((element, position) => element !== list.children[position])) {
    list.append(...elements);
  }
}

function readChoice(query) {
  const { value, text, dataset } = show.selectedOptions[0];
  const units = dataset.units?.split(" ");
  return { kind: value, label: text, units, least: Math.max(query.count, ...(units ? [1, Number(least.value)] : [])) };
}

function isChosen(node, query, choice) {
  if (choice.units) {
    return hasFree(node, query, choice.units, choice.least);
  }
  return node.kinds.includes(choice.kind) && hasCount(node, query);
}

function filter() {
  const query = readQuery(search.value);
  const choice = readChoice(query);
  for (const node of nodes) {
    node.element.hidden = !hasWords(node, query) || !isChosen(node, query, choice);
    showPods(node, query);
  }
  // Who looks for faults wants the failed nodes first, and who looks for a GPU wants them last.
  const hasFailed = (node) => node.kinds.includes("failed");
  arrange(choice.units ? [...nodes.filter((node) => !hasFailed(node)), ...nodes.filter(hasFailed)] : nodes);

  const shown = nodes.filter((node) => !node.element.hidden);
  byId("shown").textContent = `${shown.length} of ${nodes.length}`;
  byId("how-many").hidden = !choice.units;
  byId("explanation").textContent = explain(query, choice, shown).join(" ");
  byId("explanation").hidden = !byId("explanation").textContent;
  fleet.classList.toggle("filtered", query.phrase !== "" || choice.kind !== "node");
}

function applyChoices(choices) {
  search.value = choices.search;
  show.value = choices.show;
  least.value = choices.least;
  filter();
}

// The choices belong to the history's entry, so that Back and a reload bring back the controls and the list together.
function onChoice() {
  filter();
  fleet.scrollIntoView();
  history.replaceState({ search: search.value, show: show.value, least: least.value }, "");
}

// Nodes get their true height only as they come near the window, which moves the one that a link leads to.
function holdTarget(frames = 4) {
  document.querySelector(".node:target")?.scrollIntoView();
  if (frames > 0) {
    requestAnimationFrame(() => holdTarget(frames - 1));
  }
}

// A link must reach its node even when the filter hides that.
function onClick(event) {
  const link = event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) {
    return;
  }
  // A link to the present address would reuse its entry in the history, and so bring that entry's choices back.
  if (link.href === location.href && history.state) {
    history.pushState(null, "");
  }
  applyChoices(NO_FILTER);
  requestAnimationFrame(() => holdTarget());
}

// The filter wraps onto more lines in a narrow window, and must cover neither a link's node nor the focus.
function noteFilterHeight() {
  fleet.style.setProperty("--filter-height", `${byId("filters").offsetHeight}px`);
}

function showAge() {
  const hours = Math.floor((Date.now() - Date.parse(document.querySelector("time").dateTime)) / 3600000);
  if (hours >= 1) {
    const [amount, unit] = hours < 48 ? [hours, "hour"] : [Math.floor(hours / 24), "day"];
    byId("age").textContent = `, ${new Intl.RelativeTimeFormat("en").format(-amount, unit)}`;
  }
}

[search, show, least].forEach((control) => control.addEventListener("input", onChoice));
addEventListener("popstate", () => applyChoices(history.state ?? NO_FILTER));
addEventListener("click", onClick);
new ResizeObserver(noteFilterHeight).observe(byId("filters"));
byId("filters").hidden = false;
applyChoices(history.state ?? NO_FILTER);
holdTarget();
showAge();
