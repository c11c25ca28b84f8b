// A mark's ARIA label is its readout. A touch shows it too.
const readout = document.getElementById("readout");
function read({ target, clientX, clientY }) {
  const text = target.closest("svg [aria-roledescription][aria-label]")?.getAttribute("aria-label");
  readout.hidden = !text;
  if (!text) return;
  readout.textContent = text;
  readout.style.left = `${Math.max(4, Math.min(clientX + 12, innerWidth - readout.offsetWidth - 20))}px`;
  readout.style.top = `${Math.max(4, clientY - readout.offsetHeight - 12)}px`;
}
addEventListener("pointermove", read);
addEventListener("pointerdown", read);
addEventListener("scroll", () => (readout.hidden = true));

addEventListener("input", ({ target }) => {
  if (target.type !== "search") return;
  const wanted = target.value.trim().toLowerCase();
  for (const row of target.closest("details").querySelectorAll("tbody tr")) {
    row.hidden = !row.cells[0].textContent.toLowerCase().includes(wanted);
  }
});
