// Filters the long tables and lists, and sorts the tables. Without scripts, the page shows all of their rows.
const SHOWN = 500;
const naturally = new Intl.Collator("en", { numeric: true }).compare;

// A driver's own list has the same words in every row, so it is not searched.
const textOf = (node) =>
  node.matches?.("pre") ? "" : node.firstElementChild ? [...node.childNodes].map(textOf).join("") : node.textContent;

for (const section of document.querySelectorAll("section:has(input)")) {
  const [input, output, box] = ["input", "output", ".scroll"].map((name) => section.querySelector(name));
  const list = box.querySelector("tbody") ?? box;
  const rows = [...list.children].map((element) => {
    const cells = [...element.children].map((cell) => textOf(cell).trim());
    return { element, cells, text: cells.join(" ").toLowerCase() };
  });
  let filter;
  const show = () => {
    filter = input.value;
    const words = filter.toLowerCase().split(/\s+/);
    const matches = (text) => words.every((word) => text.includes(word));
    const found = rows.filter((row) => matches(row.text));
    // A group opens if its first line does not show why it was found.
    if (list === box) found.forEach((row) => (row.element.open = !matches(row.cells[0].toLowerCase())));
    list.replaceChildren(...found.slice(0, SHOWN).map((row) => row.element));
    box.scrollTop = 0;
    const first = found.length > SHOWN ? `, the first ${SHOWN} shown` : "";
    output.value = `${found.length.toLocaleString("en")} of ${rows.length.toLocaleString("en")}${first}`;
  };
  const headings = [...section.querySelectorAll("th")];
  headings.forEach((heading, column) =>
    heading.addEventListener("click", () => {
      const numeric = heading.classList.contains("number");
      const down = heading.ariaSort ? heading.ariaSort === "ascending" : numeric;
      headings.forEach((each) => each.removeAttribute("aria-sort"));
      heading.ariaSort = down ? "descending" : "ascending";
      const compare = numeric ? (a, b) => a.replaceAll(",", "") - b.replaceAll(",", "") : naturally;
      const missing = (row) => numeric && !row.cells[column];
      rows.sort((a, b) => missing(a) - missing(b) || compare(a.cells[column], b.cells[column]) * (down ? -1 : 1));
      show();
    }),
  );
  input.addEventListener("input", show);
  // After Back, the browser restores the filter's text once this script has run, and sends no `input` event.
  addEventListener("pageshow", () => input.value === filter || show());
  show();
}
