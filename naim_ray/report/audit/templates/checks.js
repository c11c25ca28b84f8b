const byId = (id) => document.getElementById(id);
const { id, attributes, record, pictures } = JSON.parse(byId("content").textContent);
const count = pictures.length, total = count * attributes.length;
const ANSWERS = { yes: true, no: false, unsure: null };
const KEYS = { y: "yes", n: "no", u: "unsure", s: "save", arrowleft: "back", backspace: "back" };

// Question number q asks attribute ⌊q / count⌋ of photo q mod count.
const given = attributes.flatMap(([name], a) =>
  record.photos.flatMap(({ answers }, p) => (Object.hasOwn(answers, name) ? [[a * count + p, answers[name]]] : [])));
const answers = new Map([...given, ...JSON.parse(localStorage.getItem(id) ?? "[]")]);
function nextOpen(from) {
  while (answers.has(from)) from++;
  return from;
}
let at = nextOpen(0), unsaved = false;

function show() {
  byId("asking").hidden = at === total;
  Object.assign(byId("progress"), { max: total, value: answers.size });
  if (at === total) {
    byId("question").textContent = "All are checked";
    byId("place").textContent = "Save the answers with S.";
    return;
  }
  const number = Math.floor(at / count), [name, phrases] = attributes[number];
  byId("question").textContent = `${name}?`;
  const which = attributes.length > 1 ? `Question ${number + 1} of ${attributes.length}, photo` : "Photo";
  byId("place").textContent = `${which} ${(at % count) + 1} of ${count}`;
  byId("photo").src = `data:image/jpeg;base64,${pictures[at % count]}`;
  ["yes", "no"].forEach((each, i) => (byId(each).lastElementChild.textContent = phrases[i]));
  for (const [each, value] of Object.entries(ANSWERS)) byId(each).ariaPressed = answers.get(at) === value;
}

for (const [each, value] of Object.entries(ANSWERS)) {
  byId(each).onclick = () => {
    if (at === total) return;
    answers.set(at, value);
    [at, unsaved] = [nextOpen(at + 1), true];
    show();
    localStorage.setItem(id, JSON.stringify([...answers]));
  };
}
byId("back").onclick = () => {
  at = Math.max(at - 1, 0);
  show();
};
byId("save").onclick = () => {
  const of = (p) => attributes.flatMap(([name], a) => (answers.has(a * count + p) ? [[name, answers.get(a * count + p)]] : []));
  const photos = record.photos.map((photo, p) => ({ ...photo, answers: Object.fromEntries(of(p)) }));
  const href = URL.createObjectURL(new Blob([JSON.stringify({ ...record, photos })], { type: "application/json" }));
  Object.assign(document.createElement("a"), { href, download: "checks.json" }).click();
  unsaved = false;
};
addEventListener("keydown", ({ key, repeat, ctrlKey, metaKey, altKey }) => {
  if (!repeat && !ctrlKey && !metaKey && !altKey) byId(KEYS[key.toLowerCase()])?.click();
});
addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
show();
