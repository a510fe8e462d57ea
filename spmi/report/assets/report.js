"use strict";
// All text goes in through textContent, so no name can become markup.
const PAGE = 100;
const SHARE = /^ *[\d.]+% /; // of the method's samples, in place of an instruction's indent
const HOT_PERCENT = 5;

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const methods = data.methods.map(
  ([source, rank, why, runs, context, diffContext, name, assembly, tier, base, diff, approximate, samples, cpuMs]) => ({
    source, rank, why, context, diffContext, name, base, diff, approximate, runs,
    collection: data.collections[source],
    anchor: `${encodeURIComponent(data.collections[source])}/${context}`,
    assembly: assembly || "unknown",
    tier: tier ?? "unknown",
    share: data.samples ? (100 * samples) / data.samples : 0,
    baseMs: cpuMs?.[0] ?? 0,
    diffMs: cpuMs?.[1] ?? 0,
    delta: diff - base,
    percent: base ? (100 * (diff - base)) / base : 0,
  }),
);

const plain = (value) => value.toLocaleString("en-US");
const signed = (value, digits) =>
  value.toLocaleString("en-US", { signDisplay: "exceptZero", minimumFractionDigits: digits, maximumFractionDigits: digits });
const columns = [
  ...(data.samples ? [{ key: "share", title: "Samples", show: (value) => (value ? `${value.toFixed(1)}%` : "") }] : []),
  ...[["baseMs", "Base ms"], ["diffMs", "Diff ms"]]
    .filter((_, side) => data.timedSides[side])
    .map(([key, title]) => ({ key, title, show: (value) => (value ? plain(Math.round(value)) : "") })),
  { key: "delta", title: "Change", show: (value) => signed(value, 0), colored: true },
  { key: "percent", title: "%", show: (value) => signed(value, 2), colored: true },
  { key: "base", title: "Base", show: plain },
  { key: "diff", title: "Diff", show: plain },
  { key: "context", title: "Context", show: String },
  { key: "tier", title: "Tier" },
  { key: "assembly", title: "Assembly" },
  ...(data.collections.length > 1 ? [{ key: "collection", title: "Collection" }] : []),
  { key: "name", title: "Method" },
];
let order = null;
let limit = PAGE;
let rowOf = new Map();

function add(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

const shareOf = (line) => line?.match(SHARE)?.[0] ?? "";
const withoutShare = (line) => line.replace(SHARE, (share) => " ".repeat(share.length));

// Marks what lies between the words that both lines start and end with.
function addLine(row, line, other, className) {
  const cell = add(row, "td", "", line === null ? "" : className);
  if (line === null) return;
  const share = shareOf(line);
  if (share) add(cell, "span", share, parseFloat(share) >= HOT_PERCENT ? "share hot" : "share");
  if (other === null || !className) return cell.append(line.slice(share.length));
  const [own, theirs] = [line, other].map((text) => withoutShare(text).slice(share.length).match(/\w+|\W/g) ?? []);
  const shortest = Math.min(own.length, theirs.length);
  let [start, end] = [0, 0];
  while (start < shortest && own[start] === theirs[start]) start++;
  while (end < shortest - start && own.at(-1 - end) === theirs.at(-1 - end)) end++;
  cell.append(own.slice(0, start).join(""));
  add(cell, "mark", own.slice(start, own.length - end).join(""));
  cell.append(own.slice(own.length - end).join(""));
}

const isWorthShowing = ([left, right, changed]) => changed || [left, right].some((line) => parseFloat(shareOf(line)) >= HOT_PERCENT);

function sideBySide(cell, method) {
  const pairs = method.runs.flatMap(([changed, left, right = left]) =>
    Array.from({ length: Math.max(left.length, right.length) }, (_, i) => [left[i] ?? null, right[i] ?? null, changed]),
  );
  const table = add(cell, "table", "", "listing");
  const titles = add(table, "tr");
  for (const title of ["Base", "Diff"]) add(titles, "th", title);
  let folded = null;
  pairs.forEach(([left, right, changed], index) => {
    const near = pairs.slice(Math.max(0, index - data.contextLines), index + data.contextLines + 1).some(isWorthShowing);
    if (near) folded = null;
    else if (!folded) {
      const fold = add(table, "tr", "", "fold");
      const rows = (folded = []);
      const opener = Object.assign(add(fold, "td"), { colSpan: 2 });
      add(opener, "button", "show unchanged lines");
      fold.onclick = () => {
        [fold, ...rows].forEach((row) => (row.hidden = row === fold));
        Object.assign(rows[0], { tabIndex: -1 }).focus();
      };
    }
    const row = add(table, "tr");
    addLine(row, left, right, changed ? "removed" : "");
    addLine(row, right, left, changed ? "added" : "");
    row.hidden = !near;
    folded?.push(row);
  });
}

function toggle(row, method) {
  const isOpen = row.nextSibling?.className === "open";
  row.querySelector("button").setAttribute("aria-expanded", !isOpen);
  history.replaceState(null, "", isOpen ? location.href.split("#")[0] : `#${method.anchor}`);
  if (isOpen) return row.nextSibling.remove();
  const below = add(row.parentNode, "tr", "", "open");
  row.after(below);
  const cell = add(below, "td");
  cell.colSpan = columns.length;
  const contexts = [method.context, method.diffContext];
  const commands = data.commands[method.source].map((command, side) => `${command} ${contexts[side]}`);
  if (commands.length) add(cell, "pre", commands.join("\n"), "commands");
  if (method.runs) sideBySide(cell, method);
}

function drawRow(method) {
  const row = add(byId("rows"), "tr");
  rowOf.set(method, row);
  for (const { key, show, colored } of columns) {
    const color = colored && method.delta ? (method.delta < 0 ? " smaller" : " larger") : "";
    if (show) add(row, "td", show(method[key]), "n" + color);
    else if (key === "tier") add(row, "td", method.tier + (method.approximate ? ", approximate" : ""), key);
    else if (key === "name") drawName(row, method);
    else add(row, "td", method[key], key);
  }
}

function drawName(row, method) {
  const cell = add(row, "td", "", "name");
  const button = add(cell, "button", method.name, method.runs ? "" : "unlisted");
  button.setAttribute("aria-expanded", false);
  button.onclick = () => toggle(row, method);
  for (const cause of method.why) add(cell, "div", cause, "why");
}

function chosenMethods() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const filters = ["assembly", "tier"].map((key) => [key, byId(key).value]).filter(([, value]) => value);
  const onlyListed = byId("listed").checked;
  const chosen = methods.filter((method) => {
    const text = `${method.name} ${method.tier} ${method.approximate ? "approximate" : ""} ${method.collection}`.toLowerCase();
    const passes = filters.every(([key, value]) => method[key] === value);
    return passes && (method.runs || !onlyListed) && words.every((word) => text.includes(word));
  });
  const { key, ascending } = order ?? { key: "rank", ascending: true };
  return chosen.sort((a, b) => (ascending ? 1 : -1) * ((a[key] > b[key]) - (a[key] < b[key])));
}

// Groups come in the order of their first members.
function groups(members, key) {
  const byValue = new Map();
  for (const method of members) {
    if (!byValue.has(method[key])) byValue.set(method[key], []);
    byValue.get(method[key]).push(method);
  }
  return byValue;
}

function draw() {
  const chosen = chosenMethods();
  const grouping = byId("group").value;
  const parts = groups(chosen, grouping);
  const each = Math.ceil(limit / parts.size); // so that one large group cannot hide the others
  byId("rows").replaceChildren();
  rowOf = new Map();
  for (const [title, members] of parts) {
    if (grouping) {
      const bytes = signed(members.reduce((sum, method) => sum + method.delta, 0), 0);
      const heading = `${title}: ${plain(members.length)} changed, ${bytes} bytes`;
      add(add(byId("rows"), "tr", "", "group"), "th", heading).colSpan = columns.length;
    }
    members.slice(0, each).forEach(drawRow);
  }
  byId("more").hidden = rowOf.size === chosen.length;
  const capped = data.diffs > methods.length ? `; this page has the first of ${plain(data.diffs)} diffs` : "";
  byId("shown").textContent = `${plain(chosen.length)} of ${plain(methods.length)}${capped}`;
}

// A method far down the list is drawn first, as drawing all before it would be slow.
function followLink() {
  const method = methods.find(({ anchor }) => `#${anchor}` === location.hash);
  if (!method) return;
  if (!rowOf.has(method)) {
    drawRow(method);
    byId("rows").prepend(rowOf.get(method));
  }
  const row = rowOf.get(method);
  if (row.nextSibling?.className !== "open") toggle(row, method);
  row.querySelector("button").focus();
  row.scrollIntoView();
}

for (const key of ["assembly", "tier"]) {
  for (const [value, members] of [...groups(methods, key)].sort((a, b) => b[1].length - a[1].length)) {
    add(byId(key), "option", `${value} (${plain(members.length)})`).value = value;
  }
}
for (const { key, title, show } of columns) {
  const cell = add(byId("titles"), "th", "", show ? "n" : "");
  add(cell, "button", title).onclick = () => {
    order = { key, ascending: order?.key === key ? !order.ascending : !show };
    for (const other of byId("titles").children) other.removeAttribute("aria-sort");
    cell.setAttribute("aria-sort", order.ascending ? "ascending" : "descending");
    draw();
  };
}
for (const id of ["search", "listed", "assembly", "tier", "group"]) {
  byId(id).oninput = () => {
    limit = PAGE;
    draw();
  };
}
byId("more").onclick = () => {
  limit *= 4;
  draw();
};
byId("methods").hidden = methods.length === 0;
draw();
followLink();
window.onhashchange = followLink;
