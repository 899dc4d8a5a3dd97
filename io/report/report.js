// Draws a report from the JSON in its page. Names from a model only ever become text nodes.
"use strict";

const ROWS_A_PAGE = 100;
const data = JSON.parse(document.getElementById("data").textContent);

function fill(node, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) node[key] = value;
    else if (value !== undefined) node.setAttribute(key, value);
  }
  node.append(...children.flat().filter((it) => it !== null && it !== undefined && it !== false));
  return node;
}

const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

// The parser gives an svg element its namespace, so the page names no address at all.
const SVG = new DOMParser().parseFromString("<svg>", "text/html").body.firstChild.namespaceURI;
const svg = (tag, attributes, ...children) => fill(document.createElementNS(SVG, tag), attributes, children);

const SHORT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const whole = (n) => (n === undefined ? "" : n.toLocaleString("en"));
const amount = (n) => (n === undefined ? "" : n < 1e6 ? whole(n) : SHORT.format(n).replace("B", "G"));
const percent = (x) => (x === 0 ? "0" : x < 1e-4 ? "<0.01%" : `${(100 * x).toFixed(2)}%`);
const span = (it) => `${it.lo}..${it.hi}`;

function list(title, items) {
  if (!items?.length) return null;
  const shown = items.slice(0, ROWS_A_PAGE).map((it) => html("li", {}, it));
  const more = items.length - shown.length;
  return html("div", {}, html("h3", {}, title), html("ul", {}, shown, more > 0 && html("li", {}, `and ${more} more`)));
}

// A table that sorts, filters and turns pages, so that only a page of rows is ever in the document.
// A column has a `title`, the `value` that it sorts by, and perhaps a way to `show` a row.
class Grid {
  constructor(noun, rows, columns, detail) {
    Object.assign(this, { noun, rows, columns, detail, first: 0, wanted: "" });
    this.order = [...rows];
    this.body = html("tbody", {});
    this.status = html("span", { class: "faint" });
    this.headings = columns.map((column) =>
      html("th", { class: column.isText ? "text" : undefined },
        html("button", { onclick: () => this.sort(column) }, column.title)));
    this.turners = [-1, 1].map((way) =>
      html("button", { onclick: () => this.draw(this.first + way * ROWS_A_PAGE) }, way < 0 ? "Previous" : "Next"));
    const filter = html("input", {
      type: "search", placeholder: `Filter ${noun}`, "aria-label": `Filter ${noun}`,
      oninput: () => { this.wanted = filter.value.toLowerCase(); this.draw(0); },
    });
    this.node = html("div", { class: noun },
      html("div", { class: "controls" }, filter, rows.length > ROWS_A_PAGE && this.turners, this.status),
      html("div", { class: "scroll" }, html("table", {}, html("thead", {}, html("tr", {}, this.headings)), this.body)));
    this.draw(0);
  }

  sort(column) {
    const heading = this.headings[this.columns.indexOf(column)], was = heading.getAttribute("aria-sort");
    const rises = was ? was === "descending" : Boolean(column.isText);
    const key = (row) => column.value(row) ?? (column.isText ? "" : -1);
    this.order = [...this.rows].sort((a, b) => (rises ? 1 : -1) * ((key(a) > key(b)) - (key(a) < key(b))));
    this.headings.forEach((it) => it.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", rises ? "ascending" : "descending");
    this.draw(0);
  }

  matches(row) {
    return this.columns.some((it) => it.isText && (it.value(row) ?? "").toLowerCase().includes(this.wanted));
  }

  draw(first) {
    const rows = this.wanted ? this.order.filter((it) => this.matches(it)) : this.order;
    const page = rows.slice(first, first + ROWS_A_PAGE);
    this.first = first;
    this.body.replaceChildren(...page.map((it) => this.line(it)));
    this.turners[0].disabled = first === 0;
    this.turners[1].disabled = first + ROWS_A_PAGE >= rows.length;
    this.status.textContent = `${first + Math.min(page.length, 1)} to ${first + page.length} of ${whole(rows.length)}. Click a row for more.`;
  }

  line(row) {
    const cells = this.columns.map((column) => {
      const text = column.show ? column.show(row) : column.value(row), mood = column.mood?.(row);
      const classes = [column.isText && "text", mood].filter(Boolean).join(" ");
      return html("td", { class: classes, "data-mood": mood, title: column.isText ? text : undefined }, text);
    });
    const toggle = () => {
      const isOpen = line.getAttribute("aria-expanded") === "true";
      line.setAttribute("aria-expanded", !isOpen);
      if (isOpen) line.nextSibling.remove();
      else line.after(html("tr", {}, html("td", { class: "detail", colspan: cells.length }, this.detail(row))));
    };
    const line = html("tr", { class: "row", tabindex: 0, onclick: toggle, onkeydown: (it) => it.key === "Enter" && toggle() }, cells);
    return line;
  }
}

function drawPlot(view, caption, worst) {
  const [left, right, top, bottom] = [64, 352, 8, 178];
  const values = [...view.expected, ...view.got, worst?.got ?? null].filter((it) => it !== null);
  const [least, most] = values.length ? [Math.min(...values), Math.max(...values)] : [0, 0];
  const last = view.start + view.step * (view.got.length - 1);
  const x = (input) => left + 6 + ((right - left - 12) * (input - view.start)) / (last - view.start || 1);
  const y = (value) => bottom - 6 - ((bottom - top - 12) * (value - least)) / (most - least || 1);
  const trace = (ys, kind) => svg("path", {
    class: kind,
    d: ys.map((it, i) => it === null ? "" : `${i && ys[i - 1] !== null ? "L" : "M"}${x(view.start + i * view.step)} ${y(it)}h0.01`).join(""),
  });
  const label = (at, text, anchor) => svg("text", { x: at[0], y: at[1], "text-anchor": anchor }, text);
  const at = worst?.input.at(-1), isMarked = worst && at >= view.start && at <= last + view.step;
  return html("figure", {},
    svg("svg", { viewBox: "0 0 360 196", role: "img", "aria-label": caption },
      svg("rect", { class: "frame", x: left, y: top, width: right - left, height: bottom - top }),
      trace(view.got, "table"), trace(view.expected, "function"),
      isMarked && svg("g", { class: "worst" },
        svg("path", { d: `M${x(Math.min(at, last))} ${y(worst.expected)}V${y(worst.got)}` }),
        svg("circle", { cx: x(Math.min(at, last)), cy: y(worst.expected), r: 4 })),
      label([left - 5, y(least) + 4], amount(least), "end"), most > least && label([left - 5, y(most) + 4], amount(most), "end"),
      label([left, bottom + 14], whole(view.start), "start"), label([right, bottom + 14], whole(last), "end")),
    html("figcaption", {}, caption));
}

function describeSite(site) {
  const { plot, worst } = site, where = (it) => `cell ${it.cell}, input ${it.input.join(" and ")}`;
  const captions = { domain: "The whole domain", changes: "Where it changes", worst: "Near the worst input" };
  const faults = [["overflows", "overflow", "overflow"], ["undefined", "undefined", "are undefined"], ["escapes", "escape", "leave the declared output"]];
  return [
    html("p", {}, `${site.name} = ${site.ops || "a function"} of ${site.inputs.map((it) => it.tensor).join(" and ")}. `,
      worst ? `The worst point is ${where(worst)}: expected ${worst.expected}, got ${worst.got}.` : "No point differs.",
      faults.filter(([key]) => site[key]).map(([key, first, verb]) => ` ${whole(site[key])} points ${verb}, first at ${where(site[`first_${first}`])}.`)),
    html("p", { class: "faint" }, `Samples of cell ${plot.cell}`, site.inputs.length > 1 && `, with the first input held at ${plot.held}`, ": the ",
      html("b", { class: "function" }, "function"), ", the ", html("b", { class: "table" }, site.form ?? site.kind),
      worst && [" and the ", html("b", { class: "worst" }, "worst input")], "."),
    html("div", { class: "plots" }, Object.keys(captions).filter((it) => plot[it]).map((it) => drawPlot(plot[it], captions[it], worst))),
  ];
}

const inputsOf = (site, show) => site.inputs.map(show).join(", ");
const widest = (site, key) => Math.max(...site.inputs.map((it) => it[key] ?? 0));
const faultsOf = (site) => site.overflows + site.undefined + site.escapes;
const sign = (input) => (input.lo < 0 ? "i" : "u");
const ruleOf = (input) => (input.index_bits ? (input.index_signed ? "i" : "u") + input.index_bits + (input.window ? " clamped" : "") : "");
const formsOf = (site) => Object.keys(site.forms ?? {}).filter((it) => it !== "table").join(" and ");
const indexOf = (site) => site.scheme ?? (formsOf(site) || inputsOf(site, ruleOf));

const SITE_COLUMNS = [
  { title: "site", isText: true, value: (it) => it.name },
  { title: "domain", value: (it) => Math.max(...it.inputs.map((x) => x.hi - x.lo)), show: (it) => inputsOf(it, span) },
  { title: "basis", isText: true, value: (it) => (it.inputs.some((x) => x.basis === "assumed") ? "assumed" : "proved") },
  { title: "width", value: (it) => widest(it, "width"), show: (it) => inputsOf(it, (x) => sign(x) + x.width) },
  { title: "index", value: (it) => widest(it, "index_bits"), show: indexOf },
  { title: "cells", value: (it) => it.cells, show: (it) => whole(it.cells) },
  { title: "tables", value: (it) => it.tables, show: (it) => whole(it.tables) },
  { title: "points", value: (it) => it.points, show: (it) => amount(it.points) },
  { title: "output", value: (it) => it.output.hi - it.output.lo, show: (it) => span(it.output) },
  { title: "inexact", value: (it) => it.inexact / it.points, show: (it) => percent(it.inexact / it.points) },
  { title: "error", value: (it) => it.max_error, show: (it) => whole(it.max_error) },
  { title: "faults", value: faultsOf, show: (it) => amount(faultsOf(it)), mood: (it) => (faultsOf(it) ? "fail" : undefined) },
];

// A bar for each of a row's ranges, on a scale that the widest of them fills.
function drawRanges(row) {
  const kinds = ["proved", "reached", "sampled"].filter((it) => Array.isArray(row[it]) && !row[it].includes(null));
  const ends = kinds.flatMap((it) => row[it]), [least, most] = [Math.min(...ends), Math.max(...ends)];
  const x = (value) => (398 * (value / 2 - least / 2)) / (most / 2 - least / 2 || 1);
  return svg("svg", { class: "bars", viewBox: "0 0 400 16", preserveAspectRatio: "none", role: "img", "aria-label": kinds.join(", ") },
    kinds.map((kind) => svg("rect", {
      class: kind, x: x(row[kind][0]), width: x(row[kind][1]) - x(row[kind][0]) + 2,
      y: kind === "sampled" ? 4 : 0, height: kind === "sampled" ? 8 : 16,
    })));
}

// Ranges that were attacked are in their tensors' own units. Otherwise each site's integers are shown.
function describeSearch(search) {
  const attacked = search.ranges.filter((it) => it.reached).map((it) => ({ ...it, sampled: it.range }));
  const rows = attacked.length ? attacked : search.witnesses.filter((it) => it.reached);
  const pair = (it) => it?.map((end) => (Number.isInteger(end) ? end : Number(end?.toPrecision(4)))).join("..");
  const width = (it) => it && it[1] - it[0], share = (it) => width(it.reached) / width(it.proved);
  const columns = [
    { title: "tensor", isText: true, value: (it) => it.tensor },
    { title: "ranges", value: share, show: drawRanges },
    ...["sampled", "reached", "proved"].map((key) => ({ title: key, value: (it) => width(it[key]), show: (it) => pair(it[key]) })),
    attacked.length && { title: "result", isText: true, value: (it) => it.status, mood: (it) => (it.status === "broken" ? "fail" : undefined) },
  ];
  const files = (it) => html("p", {}, `The low end comes from ${it.files[0]}, and the high end from ${it.files[1]}.`);
  return [
    list("Failures that were searched for", search.failures?.map((it) => `${it.node}: ${it.status}${it.file ? `, ${it.file}` : ""}`)),
    html("h2", {}, "Ranges"),
    html("p", { class: "faint" }, "What the ", html("b", { class: "sampled" }, "samples"), " showed, what a search ",
      html("b", { class: "reached" }, "reached"), ", and what is ", html("b", { class: "proved" }, "proved"), " to hold every input."),
    new Grid("ranges", rows, columns.filter(Boolean), files).node,
  ];
}

const remarks = (all) => all.map((it) => `${it.node}: ${it.reason}`);

function describeDocument(it, heading) {
  const worst = it.sites.reduce((a, b) => (b.max_error > a.max_error ? b : a), { max_error: 0 });
  const settings = Object.entries(it.settings).filter(([, value]) => value !== null);
  return [
    list("Failures", it.failures),
    it.findings ? list("Findings", it.findings) : list("Assumptions", it.assumptions ?? []),
    it.search && describeSearch(it.search),
    worst.max_error > 0 && [html(heading, {}, "The largest error"), ...describeSite(worst)],
    html(heading, {}, "Sites"),
    new Grid("sites", it.sites, SITE_COLUMNS, describeSite).node,
    list("Skipped, and so not verified", remarks(it.skipped)),
    list("With no table, since ranges are assumed", remarks(it.identities ?? [])),
    list("At the model's edges, in floats", remarks(it.edges)),
    html("p", { class: "faint" }, settings.map(([key, value]) => `${key} ${JSON.stringify(value)}`).join(", "), `; digest ${it.digest}`),
  ].flat();
}

function describeRun(run) {
  const detail = data.documents[run.id];
  return [
    run.error && html("p", {}, run.error),
    list("Against the baseline", run.reasons),
    run.command && html("p", {}, "To repeat it: ", html("code", {}, run.command)),
    detail ? describeDocument({ ...detail, failures: run.failures }, "h3") : list("Failures", run.failures),
    !detail && run.digest && html("p", { class: "faint" }, "This page has no room for its sites. Run tluforge report on its artifact."),
  ].flat();
}

function describeSweep({ runs, baseline }) {
  const urgency = (it) => 2 * ["worse", "missing"].includes(it.change) + (it.verdict !== "pass");
  const columns = [
    { title: "run", isText: true, value: (it) => it.name },
    { title: "verdict", isText: true, value: (it) => it.verdict, mood: (it) => it.verdict },
    baseline && { title: "change", isText: true, value: (it) => it.change, mood: (it) => it.change },
    { title: "why", isText: true, value: (it) => it.error ?? it.reasons?.[0] ?? it.failures?.[0] ?? "" },
    { title: "sites", value: (it) => it.sites, show: (it) => whole(it.sites) },
    { title: "points", value: (it) => it.points, show: (it) => amount(it.points) },
    { title: "error", value: (it) => it.max_error, show: (it) => whole(it.max_error) },
  ];
  const sorted = [...runs].sort((a, b) => urgency(b) - urgency(a));
  return [html("h2", {}, "Runs"), new Grid("runs", sorted, columns.filter(Boolean), describeRun).node];
}

fill(document.querySelector("main"), {}, data.summary ? describeSweep(data.summary) : describeDocument(data.document, "h2"));
