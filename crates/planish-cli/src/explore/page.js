// @ts-check
// The explorer. Whatever comes from the data becomes a text node or a number, and never markup.

/** @typedef {[text: string, line: number, comment?: string | null, references?: string[] | null]} Row */
/** @typedef {{text: string, line: number, place: string | null, code: string | null}} Step */
/** @typedef {{kind: string, missed: boolean, isChain: boolean, title: string, steps: Step[], fixes: string[]}} Remark */
/** @typedef {{name: string, before: number | null, steps: number[]}} Pass */
/** @typedef {{file: string | null, line: number | null, source: Row[], rows: Row[], passes: Pass[], remarks: Remark[], ours: Row[][], clangs: Row[][]}} Details */
/** @typedef {{name: string, symbol: string, bytes: number, remarks: number, packed: string}} Entry */
/** @typedef {{name: string, ours: string | null, clangs: string | null}} Target */

const ROW_HEIGHT = 19;
/** The browser lays out this many rows at a time, and only near the screen. */
const CHUNK = 200;
/** The largest stretch, in old lines times new ones, that is compared exactly. */
const EXACT_DIFF = 250_000;

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const search = /** @type {HTMLInputElement} */ (byId("search"));
const passMenu = /** @type {HTMLSelectElement} */ (byId("pass"));

/** @type {{title: string, level: string, targets: Target[], main: number, functions: Entry[]}} */
const data = JSON.parse(byId("data").textContent ?? "");
/** @type {Details} */
let details = { file: null, line: null, source: [], rows: [], passes: [], remarks: [], ours: [], clangs: [] };
const state = { function: -1, target: data.main, remark: -1, line: 0 };

/** @param {string} tag @param {string} className @param {...(string | Node)} children */
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

/** A sentence whose `quoted` parts are code. @param {string} text */
function prose(text) {
  return text.split("`").map((part, index) => (index % 2 ? make("code", "", part) : part));
}

/** An instruction of IR or assembly, in colours. @param {string} text */
function coloured(text) {
  const tokens = /((?<=^|^\S+ = )[a-z][\w.]*)|(%[\w.]+|\b[xwrvqdsat]\d+\b)|(@[\w.$]+|\.L\w+)|([$#-]*\b\d[\w.]*)/g;
  /** @type {(string | Node)[]} */
  const parts = [];
  let end = 0;
  for (const match of text.slice(0, 400).matchAll(tokens)) {
    const kind = ["operation", "value", "name", "number"][match.slice(1).findIndex(Boolean)];
    parts.push(text.slice(end, match.index), make("span", kind, match[0]));
    end = match.index + match[0].length;
  }
  return [...parts, text.slice(end)];
}

/** @param {number} line @param {string} className @param {...(string | Node)} children */
function rowAt(line, className, ...children) {
  const row = make("div", `row ${className}`, ...children);
  row.role = "option";
  row.dataset.margin = "";
  row.dataset.line = String(Math.max(line, 0));
  return row;
}

/** The row of a label or an instruction, and one for its live references. @param {Row} row @param {string} change */
function codeRows([text, line, comment, references], change = "") {
  const row = line < 0 ? rowAt(0, `label ${change}`, text) : rowAt(line, change, ...coloured(text));
  row.dataset.margin = { added: "+", removed: "−" }[change] ?? (line > 0 ? String(line) : "");
  if (comment) row.append(make("span", "comment", `  ; ${comment}`));
  if (!references) return [row];
  const live = references.map((place) => make("span", "reference", place));
  const note = rowAt(line, "safepoint", live.length ? "↳ live" : "↳ no live references");
  live.forEach((chip) => note.append(chip));
  return [row, note];
}

class Pane {
  /** @param {string} id */
  constructor(id) {
    this.element = byId(id);
    /** @type {HTMLElement[]} */
    this.rows = [];
    /** @type {Map<number, HTMLElement[]>} */
    this.byLine = new Map();
    this.cursor = -1;
    this.element.addEventListener("mouseover", (event) => light(Number(rowOf(event)?.dataset.line ?? state.line)));
    this.element.addEventListener("mouseleave", () => light(state.line));
    this.element.addEventListener("click", (event) => {
      const row = rowOf(event);
      if (row) this.select(this.rows.indexOf(row));
    });
    this.element.addEventListener("keydown", (event) => {
      const page = Math.floor(this.element.clientHeight / ROW_HEIGHT) - 1;
      const step = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity }[event.key];
      if (step === undefined) return;
      event.preventDefault();
      this.select(Math.max(0, Math.min(this.rows.length - 1, this.cursor + step)));
    });
  }

  /** @param {HTMLElement[]} rows @param {string} otherwise */
  show(rows, otherwise) {
    [this.rows, this.cursor] = [rows, -1];
    this.element.removeAttribute("aria-activedescendant");
    this.element.replaceChildren(...(rows.length ? [] : [make("p", "message", ...prose(otherwise))]));
    for (let start = 0; start < rows.length; start += CHUNK) {
      const chunk = make("div", "chunk", ...rows.slice(start, start + CHUNK));
      chunk.style.containIntrinsicHeight = `${chunk.childElementCount * ROW_HEIGHT}px`;
      this.element.append(chunk);
    }
    this.byLine = Map.groupBy(rows, (row) => Number(row.dataset.line));
    this.byLine.delete(0);
  }

  /** Scrolls a row into view, if it is not. @param {HTMLElement | undefined} row */
  reveal(row) {
    const { scrollTop, clientHeight } = this.element;
    const top = row ? this.rows.indexOf(row) * ROW_HEIGHT : scrollTop;
    if (top < scrollTop || top + 2 * ROW_HEIGHT > scrollTop + clientHeight) this.element.scrollTop = top - clientHeight / 3;
  }

  /** @param {number} index */
  select(index) {
    const row = this.rows[index];
    if (!row) return;
    this.rows[this.cursor]?.removeAttribute("aria-selected");
    [this.cursor, row.ariaSelected, row.id] = [index, "true", `${this.element.id}-${index}`];
    this.element.setAttribute("aria-activedescendant", row.id);
    if (row.dataset.remark) showRemark(Number(row.dataset.remark));
    this.reveal(row);
    pin(Number(row.dataset.line), this);
  }
}

/** @param {Event} event @returns {HTMLElement | null} */
const rowOf = (event) => /** @type {HTMLElement} */ (event.target).closest(".row");
const panes = { source: new Pane("source"), ir: new Pane("ir"), ours: new Pane("ours"), clangs: new Pane("clangs") };
/** @type {HTMLElement[]} */
let lit = [];

/** Lights the rows of one source line in every pane. @param {number} line */
function light(line) {
  lit.forEach((row) => row.classList.remove("lit"));
  lit = Object.values(panes).flatMap((pane) => pane.byLine.get(line) ?? []);
  lit.forEach((row) => row.classList.add("lit"));
}

/** Keeps a line lit, and brings it into view in the other panes. @param {number} line @param {Pane} [from] */
function pin(line, from) {
  state.line = line;
  light(line);
  for (const pane of Object.values(panes)) if (pane !== from) pane.reveal(pane.byLine.get(line)?.[0]);
}

/**
 * The pairs of positions that two lists have in common, in order.
 * @param {string[]} before @param {string[]} after
 */
function common(before, after) {
  /** @type {[number, number][]} */
  const pairs = [];
  const pending = [[0, before.length, 0, after.length]];
  for (let range; (range = pending.pop()); ) {
    let [a, aEnd, b, bEnd] = range;
    while (a < aEnd && b < bEnd && before[a] === after[b]) pairs.push([a++, b++]);
    while (a < aEnd && b < bEnd && before[aEnd - 1] === after[bEnd - 1]) pairs.push([--aEnd, --bEnd]);
    const isExact = (aEnd - a) * (bEnd - b) <= EXACT_DIFF;
    const found = longestRise(matches(before.slice(a, aEnd), after.slice(b, bEnd), isExact));
    const [aStart, bStart] = [a, b];
    for (const [i, j] of found) {
      if (!isExact) pending.push([a, aStart + i, b, bStart + j]);
      pairs.push([aStart + i, bStart + j]);
      [a, b] = [aStart + i + 1, bStart + j + 1];
    }
    if (!isExact && found.length) pending.push([a, aEnd, b, bEnd]);
  }
  return pairs.sort((x, y) => x[0] - y[0]);
}

/**
 * The pairs of equal items: all of them, or only those of items that `after` has once.
 * @param {string[]} before @param {string[]} after @param {boolean} wantsAll @returns {[number, number][]}
 */
function matches(before, after, wantsAll) {
  const places = Map.groupBy([...after.keys()].reverse(), (j) => after[j]);
  return before.flatMap((item, i) => {
    const found = places.get(item) ?? [];
    return wantsAll || found.length === 1 ? found.map((j) => /** @type {[number, number]} */ ([i, j])) : [];
  });
}

/** The longest subsequence whose second numbers rise. @param {[number, number][]} pairs */
function longestRise(pairs) {
  /** @typedef {{pair: [number, number], previous: Link | undefined}} Link */
  /** @type {Link[]} */
  const ends = [];
  for (const pair of pairs) {
    let [low, high] = [0, ends.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (ends[middle].pair[1] < pair[1]) low = middle + 1;
      else high = middle;
    }
    if (ends[low]?.pair[1] !== pair[1]) ends[low] = { pair, previous: ends[low - 1] };
  }
  const rise = [];
  for (let link = ends.at(-1); link; link = link.previous) rise.push(link.pair);
  return rise.reverse();
}

/** @param {Pass} pass */
function rowsOf(pass) {
  let index = 0;
  return pass.steps.map((step) => details.rows[(index += step)]);
}

function showPass() {
  const pass = details.passes[passMenu.selectedIndex];
  const after = rowsOf(pass);
  const before = pass.before === null ? after : rowsOf(details.passes[pass.before]);
  // Values, blocks and metadata are numbered afresh between passes.
  const key = (/** @type {Row} */ [text, line]) => line + text.replace(/(\b[vb]|[!#])\d+/g, "$1");
  /** @type {HTMLElement[]} */
  const rows = [];
  const pairs = common(before.map(key), after.map(key));
  let [a, b] = [0, 0];
  for (const [i, j] of [...pairs, [before.length, after.length]]) {
    for (; a < i; a++) rows.push(...codeRows(before[a], "removed"));
    for (; b < j; b++) rows.push(...codeRows(after[b], "added"));
    if (j < after.length) rows.push(...codeRows(after[j]));
    [a, b] = [i + 1, j + 1];
  }
  panes.ir.show(rows, "");
  const counts = `+${after.length - pairs.length} −${before.length - pairs.length}`;
  byId("changes").textContent = pass.before === null ? "" : counts;
  panes.ir.reveal(rows.find((row) => row.matches(".added, .removed")));
  light(state.line);
}

function showAssembly() {
  const target = data.targets[state.target];
  [...byId("targets").children].forEach((button, index) => (button.ariaPressed = String(index === state.target)));
  for (const side of /** @type {const} */ (["ours", "clangs"])) {
    const rows = side === "clangs" && byId("comparison").hidden ? [] : (details[side][state.target] ?? []);
    const gone = "There is no code of its own: it is unused, or inlined everywhere.";
    panes[side].show(rows.flatMap((row) => codeRows(row)), target[side] ?? gone);
    const count = rows.filter((row) => row[1] >= 0).length;
    byId(`${side}-count`).textContent = rows.length ? `${data.level}, ${count} instructions` : "";
  }
  pin(state.line, panes.source);
}

/** The line of this function's file where a remark belongs, or 0. @param {Remark} remark */
const lineOf = (remark) => remark.steps.find((step) => step.line)?.line ?? 0;

function showSource() {
  const shown = new Set(details.source.map((row) => row[1]));
  const home = (/** @type {number} */ index) => lineOf(details.remarks[index]);
  const remarks = Map.groupBy(details.remarks.keys(), (index) => (shown.has(home(index)) ? home(index) : 0));
  const remarksAt = (/** @type {number} */ line) =>
    (remarks.get(line) ?? []).map((index) => {
      const { missed, title } = details.remarks[index];
      const row = rowAt(line, `remark ${missed ? "missed" : "passed"}`, missed ? "▲ " : "✓ ", ...prose(title));
      row.dataset.remark = String(index);
      return row;
    });
  const rows = details.source.flatMap(([text, line], index) => {
    const row = rowAt(line, "", text);
    row.dataset.margin = String(line);
    const isAfterGap = index > 0 && details.source[index - 1][1] !== line - 1;
    return [...(isAfterGap ? [rowAt(0, "comment", "⋯")] : []), row, ...remarksAt(line)];
  });
  const why = details.file ? "The source file could not be read." : "The input has no debug information; make it with `-g`.";
  panes.source.show([...remarksAt(0), ...rows], why);
  byId("file").textContent = details.file;
  panes.source.reveal(panes.source.byLine.get(details.line ?? 0)?.[0]);
}

/** Draws a remark's chain of causes. @param {number} index */
function showRemark(index) {
  state.remark = index;
  const remark = details.remarks[index];
  byId("chain").hidden = !remark;
  if (!remark) return;
  const steps = remark.steps.map(({ text, line, place, code }, position) => {
    const label = [position ? "" : remark.kind, place].filter(Boolean).join(" · ");
    const step = make("div", `step ${position ? "" : remark.missed ? "missed" : "passed"}`, make("small", "", label), ...prose(text));
    if (code) step.append(make("pre", "", code.trim()));
    step.addEventListener("mouseover", () => light(line));
    step.addEventListener("click", () => pin(line));
    return step;
  });
  const fixes = remark.fixes.map((fix) => make("div", "step fix", make("small", "", "what would help"), ...prose(fix)));
  byId("chain").classList.toggle("causes", remark.isChain);
  byId("chain").replaceChildren(...steps, ...fixes);
}

const options = data.functions.map(({ name, symbol, bytes, remarks }, index) => {
  const option = make("div", `function ${bytes ? "" : "gone"}`, make("span", "", name));
  if (remarks) option.append(make("b", "", `▲${remarks}`));
  option.append(make("small", "", bytes ? `${bytes} B` : "no code"));
  [option.role, option.title, option.id] = ["option", `${name}\n${symbol}`, `function-${index}`];
  option.addEventListener("click", () => choose(index));
  return option;
});

/** @param {number} index */
async function choose(index) {
  const entry = data.functions[index];
  if (!entry || index === state.function) return;
  options[state.function]?.removeAttribute("aria-selected");
  [state.function, options[index].ariaSelected] = [index, "true"];
  options[index].scrollIntoView({ block: "nearest" });
  search.setAttribute("aria-activedescendant", options[index].id);
  const packed = Uint8Array.from(atob(entry.packed), (character) => character.charCodeAt(0));
  const unpacked = await new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
  if (state.function !== index) return;
  [details, state.line] = [unpacked, 0];
  history.replaceState(null, "", `#${encodeURIComponent(entry.symbol)}`);
  Object.values(panes).forEach((pane) => pane.element.scrollTo(0, 0));
  passMenu.replaceChildren(...details.passes.map(({ name }, position) => new Option(`${position + 1}. ${name}`)));
  passMenu.selectedIndex = details.passes.length - 1;
  showRemark(-1);
  showSource();
  showPass();
  showAssembly();
  byId("function").textContent = entry.name;
}

/** Chooses the next function that the search leaves, in one direction. @param {number} from @param {number} step */
function chooseNext(from, step) {
  let index = from + step;
  while (options[index]?.hidden) index += step;
  choose(index);
}

search.addEventListener("input", () => {
  const words = search.value.toLowerCase().split(" ");
  data.functions.forEach(({ name, symbol }, index) => {
    options[index].hidden = !words.every((word) => `${name} ${symbol}`.toLowerCase().includes(word));
  });
  const exact = data.functions.findIndex(({ name }) => name === search.value);
  chooseNext(Math.max(exact, 0) - 1, 1);
});
search.addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) chooseNext(state.function, step);
  else if (event.key === "Enter" || event.key === "Escape") panes.source.element.focus();
  else return;
  event.preventDefault();
});

/** @param {number} index */
function chooseTarget(index) {
  state.target = index % data.targets.length;
  showAssembly();
}

/** @param {number} step */
function movePass(step) {
  if (!details.passes[passMenu.selectedIndex + step]) return;
  passMenu.selectedIndex += step;
  showPass();
}

function nextRemark() {
  const rows = panes.source.rows;
  const current = rows.findIndex((row) => row.dataset.remark === String(state.remark));
  const next = rows.findIndex((row, index) => row.dataset.remark && index > current);
  if (next < 0) showRemark(-1);
  panes.source.select(next);
}

function toggleComparison() {
  byId("compare").ariaPressed = String(!byId("comparison").toggleAttribute("hidden"));
  showAssembly();
}

/** @param {boolean} isDark */
function setDark(isDark) {
  document.documentElement.style.colorScheme = isDark ? "dark" : "light";
  byId("theme").textContent = isDark ? "Light" : "Dark";
}

const toggleDark = () => setDark(document.documentElement.style.colorScheme !== "dark");
/** @type {Record<string, (() => void) | undefined>} */
const shortcuts = {
  "/": () => search.select(),
  "[": () => movePass(-1),
  "]": () => movePass(1),
  r: nextRemark,
  t: () => chooseTarget(state.target + 1),
  c: toggleComparison,
  d: toggleDark,
  Escape: () => showRemark(-1),
};
document.addEventListener("keydown", (event) => {
  const action = shortcuts[event.key];
  // Some keyboards need AltGr, which counts as Ctrl and Alt, for the brackets.
  if (!action || event.target === search || event.metaKey || event.ctrlKey !== event.altKey) return;
  event.preventDefault();
  action();
});
passMenu.addEventListener("change", showPass);
byId("compare").addEventListener("click", toggleComparison);
byId("theme").addEventListener("click", toggleDark);
data.targets.forEach(({ name }, index) => {
  byId("targets").appendChild(make("button", "", name)).addEventListener("click", () => chooseTarget(index));
});

function followAddress() {
  const named = data.functions.findIndex(({ symbol }) => `#${encodeURIComponent(symbol)}` === location.hash);
  const first = data.functions.findIndex(({ bytes }) => bytes > 0);
  choose(named >= 0 ? named : Math.max(first, 0));
}

document.title = `${data.title} · Planish`;
byId("title").textContent = data.title;
options.forEach((option) => byId("functions").append(option));
panes.source.show([], "The module has no functions.");
setDark(matchMedia("(prefers-color-scheme: dark)").matches);
addEventListener("hashchange", followAddress);
followAddress();
