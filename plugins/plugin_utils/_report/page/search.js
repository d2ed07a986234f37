// What a search means, and which nodes answer it.

// A search word that is some node's, pod's, model's or resource's whole name matches only that name: an L4 is no L40S.
const names = new Set();

function tokens(text) {
  return text.toLowerCase().split(/[\s,:;()`"]+/).filter(Boolean);
}

function searchable(text, ownNames = []) {
  ownNames.forEach((name) => names.add(name));
  return { text: `${text} ${ownNames.join(" ")}`.toLowerCase(), tokens: new Set([...tokens(text), ...ownNames]) };
}

// Of the words for a model or a resource, those that name something have a digit, a dot or a slash.
function hardware(text) {
  return searchable(text, tokens(text).filter((token) => /[a-z]\d|[./]/.test(token)));
}

function readOffer({ dataset }) {
  const { unit, profile, about } = dataset;
  return { unit, profile, free: Number(dataset.free), devices: Number(dataset.devices), ...hardware(about) };
}

function readPod(element) {
  const row = element.parentElement;
  const fullName = element.textContent.toLowerCase();
  const [namespace, name] = fullName.split("/");
  return { row, fullName, namespace, ...searchable(row.textContent, [fullName, name]) };
}

function readNode(element) {
  const all = (selector) => [...element.querySelectorAll(selector)];
  const name = searchable("", tokens(element.dataset.names));
  const header = searchable(all("header :is(.row .state, p)").map((part) => part.textContent).join(" "));
  const models = hardware(element.dataset.models);
  const offers = all(".meter").map(readOffer);
  const pods = all(".pod").map(readPod);
  return {
    element, name, header, models, offers, pods,
    details: [header, models, ...offers],
    cards: Number(element.dataset.cards),
    kinds: element.dataset.kinds.split(" "),
    whyUseUnknown: element.dataset.whyUseUnknown,
  };
}

const nodes = [...document.querySelectorAll(".node")].map(readNode);

function hasWord(node, word) {
  const scopes = { pod: node.pods, node: [node.name] };
  return (scopes[word.scope] ?? [node.name, ...node.details, ...node.pods]).some(word.isIn);
}

function readWord(typed) {
  // kubectl prints pod/NAME and node/NAME.
  const [, scope, rest = typed] = (!names.has(typed) && typed.match(/^(pod|node)s?\/(.+)/)) || [];
  const singular = rest.replace(/'?s$/, "");
  const isPlural = singular !== rest && !names.has(rest) && nodes.some((node) => node.models.tokens.has(singular));
  const isOpen = rest.endsWith("*");
  const text = isPlural && names.has(singular) ? singular : rest.replace(/\*$/, "");
  const isName = !isOpen && names.has(text);
  return {
    typed, text, scope, isName, isOpen,
    wasPlural: text !== rest && !isOpen,
    isIn: (subject) => (isName ? subject.tokens.has(text) : subject.text.includes(text)),
    namesOffer: nodes.some((node) => node.offers.some((offer) => offer.tokens.has(text))),
  };
}

// "8 x h100" is a count and a word. A card line has "? x" where the number of cards is unknown.
function readQuery(typed) {
  const query = { phrase: typed.trim().toLowerCase(), count: 0, words: [] };
  for (const token of tokens(query.phrase.replace(/(^|\s)(\d+|\?)\s+[x×](?=\s|$)/g, "$1$2x"))) {
    const word = readWord(token);
    const [, number, model] = token.match(/^([1-9]\d*|\?)[x×](.*)/) ?? [];
    // A name, such as a pod's random suffix, may look like 8xh100.
    if (!number || (model && nodes.some((node) => hasWord(node, word)))) {
      query.words.push(word);
      continue;
    }
    query.count += Number(number) || 0;
    query.words.push(...tokens(model).map(readWord));
  }
  return query;
}

function hasWords(node, query) {
  return query.words.every((word) => hasWord(node, word));
}

// A word such as 1g.5gb must describe that very resource. One that is only a part of another node's resource need not.
function describedOffers(node, query) {
  const isAboutOffers = (word) => /[a-z]/.test(word.text) && (word.namesOffer || node.offers.some(word.isIn));
  const required = query.words.filter((word) => !word.scope && !word.isIn(node.name) && isAboutOffers(word));
  return node.offers.filter((offer) => required.every((word) => word.isIn(offer)));
}

function hasFree(node, query, units, least) {
  return describedOffers(node, query).some((offer) => units.includes(offer.unit) && offer.free >= least);
}

// The count is of cards, unless the search names a MIG profile or quotes a finding.
function hasCount(node, query) {
  const instances = node.offers.filter((offer) => query.words.some((word) => word.text === offer.profile));
  const counts = instances.length ? instances.map((offer) => offer.devices) : [node.cards];
  return Math.max(...counts) >= query.count || node.header.text.includes(query.phrase);
}

// "match" for a pod that was asked for, and "near" for one that only has a word in its name.
function podMatch(node, pod, query) {
  const isOnlyInPods = (word) => word.scope === "pod" || ![node.name, ...node.details].some(word.isIn);
  const words = query.words.filter((word) => word.isIn(pod) && (word.isName || isOnlyInPods(word)));
  const part = words.find((word) => isPartOf(word, pod.fullName) && word.text.replace(/\/$/, "") !== pod.namespace);
  return { kind: part ? "near" : words.length ? "match" : null, part };
}

function isPartOf(word, name) {
  return !word.isName && !word.isOpen && name.includes(word.text);
}
