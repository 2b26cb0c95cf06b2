for (const box of document.querySelectorAll(".table")) {
  const body = box.querySelector("tbody");
  const headers = [...box.querySelectorAll("th")];
  headers.forEach((header, column) => header.addEventListener("click", () => {
    const sign = header.ariaSort === "descending" ? 1 : -1;
    headers.forEach((other) => (other.ariaSort = null));
    header.ariaSort = sign > 0 ? "ascending" : "descending";
    const order = (first, second) => {
      const [a, b] = [first.cells[column], second.cells[column]];
      if (a.dataset.v === undefined) return sign * a.textContent.localeCompare(b.textContent);
      // Missing values go last in either direction.
      return (a.dataset.v === "") - (b.dataset.v === "") || sign * (a.dataset.v - b.dataset.v);
    };
    const rows = [...body.rows].sort(order);
    body.replaceChildren();
    rows.forEach((row) => body.append(row));
  }));
  box.querySelector("input")?.addEventListener("input", (event) => {
    const wanted = event.target.value.toLowerCase();
    for (const row of body.rows) row.hidden = !row.textContent.toLowerCase().includes(wanted);
  });
}
