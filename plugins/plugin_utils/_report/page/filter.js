const search = document.getElementById("search");
const show = document.getElementById("show");
const nodes = [...document.querySelectorAll(".node")].map((element) => ({
  element,
  text: element.textContent.toLowerCase(),
}));

function filter() {
  const words = search.value.toLowerCase().split(/\s+/);
  for (const { element, text } of nodes) {
    element.hidden = !element.classList.contains(show.value) || !words.every((word) => text.includes(word));
  }
  const shown = nodes.filter(({ element }) => !element.hidden).length;
  document.getElementById("shown").textContent = `${shown} of ${nodes.length}`;
}

search.addEventListener("input", filter);
show.addEventListener("input", filter);
// A link must reach its node even when the filter hides that.
document.getElementById("findings").addEventListener("click", (event) => {
  if (event.target.closest("a")) {
    search.value = "";
    show.value = "node";
    filter();
  }
});
document.getElementById("filters").hidden = false;
filter();
