const byId = (id) => document.getElementById(id);
const [search, show, least, fleet] = ["search", "show", "least", "fleet"].map(byId);
const NO_FILTER = { search: "", show: "node", least: "1" };

// A search word that is some node's, pod's, model's or resource's whole name matches only that name: an L4 is no L40S.
const names = new Set();

function tokens(text) {
  return text.toLowerCase().split(/[\s,:;()]+/).filter(Boolean);
}

function searchable(text, ownNames) {
  ownNames.forEach((name) => names.add(name));
  return { text: `${text} ${ownNames.join(" ")}`.toLowerCase(), tokens: new Set([...tokens(text), ...ownNames]) };
}

function readNode(element) {
  const offers = [...element.querySelectorAll(".meter")].map(({ dataset }) => {
    // Of an offer's words, those that name something have a digit, a dot or a slash.
    const ownNames = tokens(dataset.about).filter((token) => /[a-z]\d|[./]/.test(token));
    return { unit: dataset.unit, free: Number(dataset.free), ...searchable(dataset.about, ownNames) };
  });
  const pods = [...element.querySelectorAll(".pod")].map((pod) => {
    const name = pod.textContent.toLowerCase();
    return { row: pod.parentElement, ...searchable("", [name, name.slice(name.indexOf("/") + 1)]) };
  });
  const name = searchable("", tokens(element.dataset.names));
  const header = searchable(element.querySelector("header").textContent, []);
  return { element, offers, pods, name, header };
}

const nodes = [...document.querySelectorAll(".node")].map(readNode);

function readWord(typed) {
  const text = typed.replace(/\*$/, "");
  const isName = names.has(typed);
  const isIn = (subject) => (isName ? subject.tokens.has(text) : subject.text.includes(text));
  return { text, isName, isIn, describesOffer: nodes.some((node) => node.offers.some(isIn)) };
}

function hasWord(node, word) {
  return [node.name, node.header, ...node.offers, ...node.pods].some(word.isIn);
}

// The most that one resource of the node has free. A word such as 1g.5gb must describe that very resource.
function mostFree(node, words, units) {
  const required = words.filter((word) => word.describesOffer && !word.isIn(node.name));
  const offers = node.offers.filter((offer) => units.includes(offer.unit) && required.every((word) => word.isIn(offer)));
  return Math.max(0, ...offers.map((offer) => offer.free));
}

function showPods(node, words) {
  const aboutPods = words.filter((word) => word.isName || !hasWord({ ...node, pods: [] }, word));
  let hasMatch = false;
  for (const pod of node.pods) {
    const isMatch = aboutPods.some((word) => word.isIn(pod));
    pod.row.classList.toggle("match", isMatch);
    hasMatch ||= isMatch;
  }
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

function explainUnknownUse(units) {
  const unknown = Number(fleet.dataset.useUnknown);
  if (!units || !unknown) {
    return "";
  }
  return (
    `On ${unknown} of ${nodes.length} nodes it is not known what is free, so they are left out. Either the run could ` +
    "not list the pods of all namespaces, or the node's GPUs are not asked for as nvidia.com resources, as with DRA."
  );
}

function explain(words, units, count) {
  const found = nodes.filter((node) => words.every((word) => hasWord(node, word))).length;
  if (!found) {
    return `No node matches "${search.value.trim()}". The search covers nodes, cards, resources, pods and findings.`;
  }
  if (!count) {
    const choice = show.selectedOptions[0].textContent;
    const amount = units && least.value > 1 ? `, at least ${least.value} on one node` : "";
    const matching = words.length ? ` The search alone finds ${found}.` : "";
    return `No node is left by "${choice}"${amount}.${matching}`;
  }
  const hasLonger = (word) => nodes.some((node) => !hasWord(node, word) && hasWord(node, word.loosely));
  const exact = words
    .filter((word) => word.isName)
    .map((word) => ({ ...word, loosely: readWord(`${word.text}*`) }))
    .find(hasLonger);
  return exact ? `These match "${exact.text}" exactly. For longer names too, search for "${exact.text}*".` : "";
}

function filter() {
  const words = tokens(search.value).map(readWord);
  const units = show.selectedOptions[0].dataset.units?.split(" ");
  const wanted = Math.max(1, Number(least.value));
  for (const node of nodes) {
    const isChosen = units ? mostFree(node, words, units) >= wanted : node.element.classList.contains(show.value);
    node.element.hidden = !isChosen || !words.every((word) => hasWord(node, word));
    showPods(node, words);
  }
  // Who looks for faults wants the failed nodes first, and who looks for a GPU wants them last.
  const hasFailed = (node) => node.element.classList.contains("error");
  arrange(units ? [...nodes.filter((node) => !hasFailed(node)), ...nodes.filter(hasFailed)] : nodes);

  const count = nodes.filter((node) => !node.element.hidden).length;
  byId("shown").textContent = `${count} of ${nodes.length}`;
  byId("how-many").hidden = !units;
  byId("explanation").textContent = `${explain(words, units, count)} ${explainUnknownUse(units)}`.trim();
  byId("explanation").hidden = !byId("explanation").textContent;
  fleet.classList.toggle("filtered", words.length > 0 || show.value !== "node");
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

function showAge() {
  const hours = Math.floor((Date.now() - Date.parse(document.querySelector("time").dateTime)) / 3600000);
  if (hours >= 1) {
    const [amount, unit] = hours < 48 ? [hours, "hour"] : [Math.floor(hours / 24), "day"];
    byId("age").textContent = `, ${new Intl.RelativeTimeFormat("en").format(-amount, unit)}`;
  }
}

[search, show, least].forEach((control) => control.addEventListener("input", onChoice));
addEventListener("popstate", () => applyChoices(history.state ?? NO_FILTER));
// A link must reach its node even when the filter hides that.
addEventListener("click", (event) => {
  if (event.target.closest("a")) {
    applyChoices(NO_FILTER);
    requestAnimationFrame(() => holdTarget());
  }
});
byId("filters").hidden = false;
applyChoices(history.state ?? NO_FILTER);
holdTarget();
showAge();
