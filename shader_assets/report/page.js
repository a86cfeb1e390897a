// Filters and sorts the long tables. Without scripts, the page shows all of their rows.
const SHOWN = 500;
const naturally = new Intl.Collator("en", { numeric: true }).compare;
for (const section of document.querySelectorAll("section:has(input)")) {
  const [input, output, body] = ["input", "output", "tbody"].map((name) => section.querySelector(name));
  const rows = [...body.rows].map((element) => {
    // A driver's own list has the same words in every row, so it is not searched.
    const cells = [...element.cells].map((cell) =>
      [...cell.childNodes].map((node) => (node.querySelector?.("summary") ?? node).textContent).join("").trim(),
    );
    return { element, cells, text: cells.join(" ").toLowerCase() };
  });
  const show = () => {
    const words = input.value.toLowerCase().split(/\s+/);
    const found = rows.filter((row) => words.every((word) => row.text.includes(word)));
    body.replaceChildren(...found.slice(0, SHOWN).map((row) => row.element));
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
  show();
}
