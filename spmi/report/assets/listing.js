// Draws a method's two listings side by side, each with its source and its heat.
const unpackedBlocks = new Map();

async function unpack(number) {
  const packed = document.querySelectorAll("script.listings")[number].textContent;
  const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

// Each row has the kind of its difference, and a line or null for each side.
async function listingRows(position) {
  const number = Math.floor(position / data.blockSize);
  if (!unpackedBlocks.has(number)) unpackedBlocks.set(number, unpack(number));
  const [texts, listings] = await unpackedBlocks.get(number);
  const line = (packed) => {
    if (packed === undefined) return null;
    const [text, place, share] = Array.isArray(packed) ? packed : [packed];
    return { text: texts[text].replace(/^ {7}/, "  "), place: texts[place] ?? "", share: share ?? 0 };
  };
  return listings[position % data.blockSize].flatMap(([kind, base, diff = base]) =>
    Array.from({ length: Math.max(base.length, diff.length) }, (_, at) => ({ kind, sides: [line(base[at]), line(diff[at])] })),
  );
}

// Marks what lies between the words that both lines start and end with.
function addMarked(cell, text, other) {
  const [own, theirs] = [text, other].map((each) => each.match(/\w+|\W/g) ?? []);
  const shortest = Math.min(own.length, theirs.length);
  let [start, end] = [0, 0];
  while (start < shortest && own[start] === theirs[start]) start++;
  while (end < shortest - start && own.at(-1 - end) === theirs.at(-1 - end)) end++;
  cell.append(own.slice(0, start).join(""));
  add(cell, "mark", own.slice(start, own.length - end).join(""));
  cell.append(own.slice(own.length - end).join(""));
}

function addCode(row, kind, side, [line, other]) {
  const color = { changed: ["removed", "added"][side], minor: "minor" }[kind];
  const cell = add(row, "td", "", line && color ? `code ${color}` : "code");
  if (line && other && color) addMarked(cell, line.text, other.text);
  else cell.append(line?.text ?? "");
}

function addShare(row, line) {
  const share = line?.share ?? 0;
  const cell = add(row, "td", share ? `${share.toFixed(1)}%` : "", share >= data.hotPercent ? "share hot" : "share");
  cell.style.setProperty("--share", `${Math.min(100, 2 * share)}%`);
}

// A line of the source stands beside the first of its instructions.
function addSource(row, line, previous) {
  const cell = add(row, "td", "", "source");
  if (!line?.place || line.place === previous) return;
  const [, where, text] = line.place.match(/^(.*?)(?: {2}(.*))?$/);
  add(cell, "span", where, "where");
  cell.append(` ${text ?? ""}`);
}

function addFold(table, columnCount) {
  const fold = add(table, "tr", "", "fold");
  const rows = [];
  add(Object.assign(add(fold, "td"), { colSpan: columnCount }), "button", "show unchanged lines");
  fold.onclick = () => {
    [fold, ...rows].forEach((row) => (row.hidden = row === fold));
    Object.assign(rows[0], { tabIndex: -1 }).focus();
  };
  return rows;
}

async function drawListings(parent, position) {
  const rows = await listingRows(position);
  const has = (key) => [0, 1].map((side) => rows.some((row) => row.sides[side]?.[key]));
  const [hasSource, hasHeat] = [has("place"), has("share")];
  const scroller = Object.assign(add(parent, "div", "", "scroller"), { tabIndex: 0 });
  const table = add(scroller, "table", "", hasSource.includes(true) ? "listing with-source" : "listing");
  const titles = add(table, "tr");
  ["Base", "Diff"].forEach((title, side) => {
    if (hasSource[side]) add(titles, "th", `${title} source`, "source");
    if (hasHeat[side]) add(titles, "th", "Heat", "share");
    add(titles, "th", title);
  });
  const isWorthShowing = (row) => row.kind === "changed" || row.sides.some((line) => line?.share >= data.hotPercent);
  let [folded, places] = [null, []];
  rows.forEach(({ kind, sides }, at) => {
    const isNear = rows.slice(Math.max(0, at - data.contextLines), at + data.contextLines + 1).some(isWorthShowing);
    if (isNear === Boolean(folded)) places = [];
    folded = isNear ? null : (folded ?? addFold(table, titles.children.length));
    const row = Object.assign(add(table, "tr"), { hidden: !isNear });
    sides.forEach((line, side) => {
      if (hasSource[side]) addSource(row, line, places[side]);
      if (hasHeat[side]) addShare(row, line);
      addCode(row, kind, side, [line, sides[1 - side]]);
      if (line?.place) places[side] = line.place;
    });
    folded?.push(row);
  });
}
