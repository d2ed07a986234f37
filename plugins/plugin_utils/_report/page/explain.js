// The sentences under the filter, which say why the list is empty or may mislead.

function unknownNotes(subject, among) {
  const counts = new Map();
  for (const { whyUseUnknown } of among.filter((node) => node.whyUseUnknown)) {
    counts.set(whyUseUnknown, (counts.get(whyUseUnknown) ?? 0) + 1);
  }
  const parts = [...counts].map(([why, count]) => `on ${count} node${count > 1 ? "s" : ""}, as ${why}`);
  return parts.length ? [`${subject} unknown ${parts.join("; and ")}.`] : [];
}

function noMatchNotes(query) {
  const subjects = ["node", "card"];
  if (nodes.some((node) => node.offers.length)) {
    subjects.push("resource");
  }
  if (nodes.some((node) => node.kinds.includes("pods-known"))) {
    subjects.push("GPU pod");
  }
  return [`No ${subjects.join(", ")} or finding matches "${query.phrase}".`, ...unknownNotes("Pods are", nodes)];
}

function noneLeftNote(query, choice, found) {
  const amount = choice.least > 1 ? `at least ${choice.least} on one node` : "";
  const conditions = [choice.kind === "node" ? "" : `"${choice.label}"`, amount].filter(Boolean).join(", ");
  const matching = `${query.count ? "The other words find" : "The search alone finds"} ${found.length}.`;
  return `No node is left by ${conditions}. ${query.words.length ? matching : ""}`;
}

function wordNotes(word, query, shown) {
  if (word.wasPlural) {
    return [`No card is called "${word.typed}", so these match "${word.text}".`];
  }
  if (word.isName) {
    const open = readWord(`${word.typed}*`);
    const hasLonger = nodes.some((node) => !hasWord(node, word) && hasWord(node, open));
    return hasLonger ? [`These match "${word.text}" exactly. For longer names too, search for "${open.typed}".`] : [];
  }
  const isInPod = shown.some((node) => node.pods.some((pod) => podMatch(node, pod, query).part === word));
  const isInNode = shown.some((node) => isPartOf(word, node.name.text) && !node.details.some(word.isIn));
  const subject = [isInNode && "node", isInPod && "pod"].filter(Boolean).join(" or ");
  const note = `No ${subject} has exactly the name "${word.text}". These have it in their names.`;
  return subject ? [note, ...unknownNotes("Pods are", nodes)] : [];
}

function explain(query, choice, shown) {
  const found = nodes.filter((node) => hasWords(node, query));
  if (!found.length) {
    return noMatchNotes(query);
  }
  const notes = shown.length
    ? query.words.flatMap((word) => wordNotes(word, query, shown))
    : [noneLeftNote(query, choice, found)];
  // A closed node has nothing free, whatever its pods are.
  const unjudged = choice.units ? found.filter((node) => !node.kinds.includes("closed")) : [];
  return [...notes, ...unknownNotes("What is free is", unjudged)];
}
