// Saves a path as one PNG file, with its curve above its frames.
import { chart } from "./charts.js";
import { el } from "./dom.js";

const WIDTH = 720, SCALE = 2, MARGIN = 8, GAP = 4, LINE = 15, MOST_IN_A_ROW = 12, LARGEST = 160;

/** Draws the curve again, so that the file has the same size on any screen, and no ring at the slider's position. */
async function curve(request) {
  const { view, tables } = (await chart(request).drawn) ?? {};
  if (!view) throw new Error("The curve could not be drawn, so nothing was saved.");
  await view.width(WIDTH).signal("chosen", -1).runAsync();
  return { top: await view.toCanvas(SCALE).finally(() => view.finalize()), words: tables[0].rows };
}

/** `request` is that of the path's chart, and `sources` are its frames. Each is captioned with its own effect, the table's last column. */
export async function saveFilmstrip(request, sources, caption, name) {
  const frames = sources.map((src) => el("img", { src }));
  const [{ top, words }] = await Promise.all([curve(request), ...frames.map((frame) => frame.decode())]);
  const rows = Math.ceil(frames.length / MOST_IN_A_ROW), columns = Math.ceil(frames.length / rows) || 1;
  const width = top.width / SCALE, below = top.height / SCALE;
  const side = Math.min((width - 2 * MARGIN + GAP) / columns - GAP, LARGEST), rowHeight = side + 2 * LINE + 2 * GAP;
  const height = below + rows * rowHeight + LINE + MARGIN, left = (width - columns * (side + GAP) + GAP) / 2;
  const canvas = el("canvas", { width: top.width, height: Math.ceil(height * SCALE) }), pen = canvas.getContext("2d");
  pen.fillStyle = "#fff";
  pen.fillRect(0, 0, canvas.width, canvas.height);
  pen.drawImage(top, 0, 0);
  pen.scale(SCALE, SCALE);
  Object.assign(pen, { fillStyle: "#22262b", font: "11px Arial, sans-serif", textAlign: "center" });
  frames.forEach((frame, at) => {
    const x = left + (at % columns) * (side + GAP), y = below + Math.floor(at / columns) * rowHeight;
    pen.drawImage(frame, x, y, side, side);
    pen.fillText(`at ${words[at][0]}`, x + side / 2, y + side + LINE, side);
    pen.fillText(words[at].at(-1), x + side / 2, y + side + 2 * LINE, side);
  });
  pen.fillText(caption, width / 2, height - MARGIN, width - 2 * MARGIN);
  const href = URL.createObjectURL(await new Promise((resolve) => canvas.toBlob(resolve)));
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
