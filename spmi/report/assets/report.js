// The table of changed methods. All text goes in through textContent, so no name can become markup.
const PAGE = 100;

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const methods = data.methods.map(
  ([source, rank, listing, shortName, why, causes, isRegression, context, diffContext, name, assembly, tier, base, diff, approximate, samples, cpuMs, file, line, isFolded]) => ({
    source, rank, listing, shortName, why, causes, isRegression, context, diffContext, name, base, diff, approximate, isFolded,
    collection: data.collections[source],
    anchor: `${encodeURIComponent(data.collections[source])}/${context}`,
    place: file ? `${file}:${line}` : "",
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
const times = [["baseMs", "Base ms"], ["diffMs", "Diff ms"]].filter((_, side) => data.timedSides[side]);
// A narrow window has no room for those that are `extra`.
const columns = [
  ...(data.samples ? [{ key: "share", title: "Samples", show: (value) => (value ? `${value.toFixed(1)}%` : "") }] : []),
  ...times.map(([key, title]) => ({ key, title, show: (value) => (value ? plain(Math.round(value)) : ""), extra: true })),
  { key: "delta", title: "Change", show: (value) => signed(value, 0), colored: true },
  { key: "percent", title: "%", show: (value) => signed(value, 2), colored: true, extra: true },
  { key: "base", title: "Base", show: plain, extra: true },
  { key: "diff", title: "Diff", show: plain, extra: true },
  { key: "context", title: "Context", show: String, extra: true },
  { key: "tier", title: "Tier", extra: true },
  { key: "assembly", title: "Assembly", extra: true },
  ...(data.collections.length > 1 ? [{ key: "collection", title: "Collection", extra: true }] : []),
  { key: "name", title: "Method" },
];
const opened = new Map(); // the row below each method whose listings are open, whatever is filtered
let order = null;
let limit = PAGE;
let rowOf = new Map();

function add(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

function open(method) {
  const below = Object.assign(document.createElement("tr"), { className: "open" });
  const cell = Object.assign(add(below, "td"), { colSpan: columns.length });
  const contexts = [method.context, method.diffContext];
  const commands = data.commands[method.source].map((command, side) => `${command} ${contexts[side]}`);
  if (method.listing !== null) drawListings(add(cell, "div"), method.listing);
  if (commands.length) add(cell, "pre", commands.join("\n"), "commands");
  opened.set(method, below);
  rowOf.get(method).after(below);
}

function toggle(method) {
  const wasOpen = opened.has(method);
  rowOf.get(method).querySelector("button").setAttribute("aria-expanded", !wasOpen);
  history.replaceState(null, "", wasOpen ? location.href.split("#")[0] : `#${method.anchor}`);
  if (!wasOpen) return open(method);
  opened.get(method).remove();
  opened.delete(method);
}

function drawRow(method) {
  const row = add(byId("rows"), "tr");
  rowOf.set(method, row);
  for (const { key, show, colored, extra } of columns) {
    const color = colored && method.delta ? (method.delta < 0 ? " smaller" : " larger") : "";
    const text = key === "tier" && method.approximate ? `${method.tier}, approximate` : method[key];
    const cell = key === "name" ? drawName(row, method) : add(row, "td", show ? show(text) : text, show ? `n${color}` : key);
    cell.classList.toggle("extra", Boolean(extra));
  }
  if (opened.has(method)) row.after(opened.get(method));
}

function drawName(row, method) {
  const cell = add(row, "td", "", "name");
  const button = add(cell, "button", method.name, method.listing === null ? "unlisted" : "");
  button.setAttribute("aria-expanded", opened.has(method));
  button.onclick = () => toggle(method);
  if (method.place) add(cell, "div", method.place, "place");
  for (const line of method.why) add(cell, "div", line, "why");
  return cell;
}

// C# writes List<int>.Add for what the JIT calls List`1[int]:Add.
function asInTheSource(text) {
  let bare = text.toLowerCase().replace(/`\d+/g, "").replace(/[:+]/g, ".");
  for (let before; before !== bare; ) [before, bare] = [bare, bare.replace(/\[[^[\]]*\]|(?<=\w)<[^<>]*>/g, "")];
  return bare;
}

function matches(method, word) {
  if (/^#?\d+$/.test(word) && Number(word.replace("#", "")) === method.context) return true;
  const facts = [method.name, method.shortName, method.assembly, method.place, method.tier, method.collection];
  method.text ??= `${facts.join(" ")} ${method.approximate ? "approximate" : ""}`.toLowerCase();
  if (/^#?\d+$/.test(word)) return false;
  method.sourceName ??= asInTheSource(method.name);
  return method.text.includes(word) || method.sourceName.includes(asInTheSource(word).replace(/\(.*/, "") || word);
}

function chosenMethods() {
  const words = byId("search").value.toLowerCase().replace(/,\s+/g, ",").split(/\s+/).filter(Boolean);
  const filters = ["assembly", "tier"].map((key) => [key, byId(key).value]).filter(([, value]) => value);
  const cause = byId("cause").value;
  const showsFolded = byId("folded").checked || byId("tier").value;
  const onlyRegressions = byId("regressions").checked;
  const chosen = methods.filter(
    (method) =>
      filters.every(([key, value]) => method[key] === value) &&
      (cause === "" || method.causes.includes(Number(cause))) &&
      (showsFolded || !method.isFolded) &&
      (!onlyRegressions || method.isRegression) &&
      words.every((word) => matches(method, word)),
  );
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

function drawFromTheStart() {
  limit = PAGE;
  draw();
}

// A method far down the list is drawn first, as drawing all before it would be slow.
function followLink() {
  const method = methods.find(({ anchor }) => `#${anchor}` === location.hash);
  if (!method) return;
  if (!rowOf.has(method)) {
    drawRow(method);
    byId("rows").prepend(rowOf.get(method), ...(opened.has(method) ? [opened.get(method)] : []));
  }
  if (!opened.has(method)) toggle(method);
  rowOf.get(method).querySelector("button").focus();
  rowOf.get(method).scrollIntoView();
}

for (const key of ["assembly", "tier"]) {
  for (const [value, members] of [...groups(methods, key)].sort((a, b) => b[1].length - a[1].length)) {
    add(byId(key), "option", `${value} (${plain(members.length)})`).value = value;
  }
}
for (const { key, title, show, extra } of columns) {
  const cell = add(byId("titles"), "th", "", `${show ? "n" : ""} ${extra ? "extra" : ""}`);
  add(cell, "button", title).onclick = () => {
    order = { key, ascending: order?.key === key ? !order.ascending : !show };
    for (const other of byId("titles").children) other.removeAttribute("aria-sort");
    cell.setAttribute("aria-sort", order.ascending ? "ascending" : "descending");
    draw();
  };
}
for (const id of ["search", "regressions", "folded", "assembly", "tier", "cause", "group"]) byId(id).oninput = drawFromTheStart;
for (const button of document.querySelectorAll("button[data-cause]")) {
  button.onclick = () => {
    byId("cause").value = button.dataset.cause;
    if (chosenMethods().length === 0) byId("folded").checked = true;
    drawFromTheStart();
    byId("cause").focus();
    byId("methods").scrollIntoView();
  };
}
byId("more").onclick = () => {
  limit *= 4;
  draw();
};
byId("methods").hidden = methods.length === 0;
byId("folded").parentNode.hidden = !methods.some((method) => method.isFolded);
draw();
followLink();
window.onhashchange = followLink;
