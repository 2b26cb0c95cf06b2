const collator = new Intl.Collator(undefined, { numeric: true });
const folded = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
const count = (number) => number.toLocaleString("en");

function enliven(box) {
  const body = box.querySelector("tbody");
  const headers = [...box.querySelectorAll("th")];
  const menus = [...box.querySelectorAll("select")];
  const [search, tally, showAll, cut] = ["input", "output", ".all", ".cut"].map((part) => box.querySelector(part));
  const rows = [...body.rows];
  const texts = new Map();
  let screenRows = Number(box.dataset.screenRows);

  function textOf(row) {
    if (!texts.has(row)) texts.set(row, folded([...row.cells].map((cell) => cell.textContent).join(" ")));
    return texts.get(row);
  }

  function refresh() {
    const typed = search?.value.trim() ?? "";
    const words = folded(typed).split(/\s+/).filter(Boolean);
    const chosen = menus.map((menu) => menu.value);
    const conditions = menus.filter((menu) => menu.value)
      .map((menu) => `${menu.getAttribute("aria-label")}: ${menu.selectedOptions[0].dataset.name}`);
    if (typed) conditions.push(`search: “${typed}”`);
    // What a reader has picked out is printed whole.
    const printRows = conditions.length ? Infinity : Number(box.dataset.printRows ?? Infinity);
    let matching = 0;
    for (const row of rows) {
      const own = row.dataset.f?.split(" ");
      row.hidden = !(chosen.every((value, menu) => !value || value === own[menu])
        && words.every((word) => textOf(row).includes(word)));
      if (row.hidden) continue;
      row.classList.toggle("later", matching >= screenRows);
      row.classList.toggle("unprinted", matching >= printRows);
      matching += 1;
    }
    box.classList.toggle("filtered", conditions.length > 0);
    if (cut) cut.hidden = conditions.length > 0;
    if (!tally) return;
    const all = `${count(rows.length)} row${rows.length === 1 ? "" : "s"}`;
    tally.value = conditions.length ? `${count(matching)} of ${all} (${conditions.join("; ")})` : all;
    showAll.hidden = matching <= screenRows;
    showAll.textContent = `The first ${count(screenRows)} are in view. Show all`;
  }

  function sort(header, column) {
    const numeric = rows[0]?.cells[column].dataset.v !== undefined;
    const before = header.getAttribute("aria-sort");
    // The first click puts the largest number first, or the first name.
    const sign = (before ? before === "descending" : !numeric) ? 1 : -1;
    headers.forEach((other) => other.removeAttribute("aria-sort"));
    header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const keys = new Map(rows.map((row) => {
      const cell = row.cells[column];
      return [row, numeric ? cell.dataset.v : cell.textContent.trim().replace(/^–$/, "")];
    }));
    rows.sort((first, second) => {
      const [a, b] = [keys.get(first), keys.get(second)];
      // Missing values go last in either direction.
      return (a === "") - (b === "") || sign * (numeric ? a - b : collator.compare(a, b));
    });
    body.replaceChildren();
    rows.forEach((row) => body.append(row));
    refresh();
  }

  headers.forEach((header, column) => header.addEventListener("click", () => sort(header, column)));
  search?.addEventListener("input", refresh);
  menus.forEach((menu) => menu.addEventListener("change", refresh));
  showAll?.addEventListener("click", () => {
    screenRows = Infinity;
    refresh();
  });
  // After the browser has put back what was typed before a reload.
  if (search) addEventListener("pageshow", refresh);
}

document.querySelectorAll(".table").forEach(enliven);
