"use strict";
// Users' text reaches the page through textContent only.

const byId = (id) => document.getElementById(id);

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function csvField(value) {
  if (typeof value !== "string") return value ?? "";
  // A spreadsheet would run such text as a formula, or turn it into a number or a date. An apostrophe prevents both.
  const safe = /^\s*[=+\-@]|^[\t\r]|^[\d\s.,:/%eE+-]*\d[\d\s.,:/%eE+-]*$/.test(value) ? `'${value}` : value;
  return `"${safe.replaceAll('"', '""')}"`;
}

function columnTable() {
  // Only so many rows are in the page at first, so that a wide table stays quick.
  const ROWS_AT_ONCE = 100;
  const columns = JSON.parse(byId("column-data").textContent);
  const headings = [...document.querySelectorAll("#columns th")];
  const texts = new Map(columns.map((column) => [column, `${column.name}\n${column.reason}`.toLowerCase()]));
  const collator = new Intl.Collator("en", { numeric: true });
  let matches = [];
  let order = null;
  let related = null;

  const cells = {
    name: (column) => [column.name, ...(column.leak ? [element("span", "tag leak", "leak?")] : [])],
    fate: (column) => [element("span", `tag ${column.fate}`, column.fate)],
    step: (column) => [column.step],
    // Steps measure different things, so the order is the rank in the whole run, and each score names its measure.
    score: (column) => {
      const score = column.score === null || !column.measure ? "" : `${column.measure} ${Number(column.score.toPrecision(3))}`;
      return column.rank === null ? [] : [`#${column.rank.toLocaleString("en")} `, element("small", "", score)];
    },
    missing: (column) => [column.missing?.toLocaleString("en") ?? ""],
    folds: (column) => [column.folds === null ? "" : `${Math.round(100 * column.folds)}%`],
    reason: (column) => {
      if (!column.said.length) return [column.reason];
      const others = column.said.map(([step, reason]) => element("p", "", element("b", "", step), ` ${reason}`));
      return [element("details", "", element("summary", "", column.reason), ...others)];
    },
  };

  function row(column) {
    const cell = ({ dataset: { key }, className }) => {
      const made = element("td", className || key, ...cells[key](column).filter((part) => part !== ""));
      made.dataset.heading = key;
      return made;
    };
    return element("tr", "", ...headings.map(cell));
  }

  function showMore() {
    const shown = byId("rows").childElementCount;
    byId("rows").append(...matches.slice(shown, shown + ROWS_AT_ONCE).map(row));
    describe();
  }

  function describe() {
    const shown = byId("rows").childElementCount;
    // Hiding or disabling the button would take the keyboard's focus from it.
    byId("more").ariaDisabled = shown >= matches.length;
    const count = (number) => number.toLocaleString("en");
    const candidates = count(columns.filter(({ rank }) => rank !== null).length);
    const found =
      matches.length === columns.length
        ? `${count(columns.length)} rows, of which ${candidates} were candidates`
        : `${count(matches.length)} of ${count(columns.length)} rows`;
    const part = shown < matches.length ? ` The first ${count(shown)} are shown; the CSV file has them all.` : "";
    byId("count").textContent = `${found}${related === null ? "" : `, related to ${related}`}.${part}`;
  }

  function download() {
    const keys = ["name", "fate", "step", "rank", "measure", "score", "missing", "folds", "related", "reason"];
    const lines = [keys, ...matches.map((column) => keys.map((key) => column[key]))].map((row) => row.map(csvField).join(","));
    // The byte order mark tells Excel that the file is UTF-8.
    const file = new Blob(["\ufeff", lines.join("\r\n"), "\r\n"], { type: "text/csv" });
    Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: "columns.csv" }).click();
  }

  function compare(one, other) {
    const key = order.key === "score" ? "rank" : order.key;
    const [first, second] = [one[key], other[key]];
    if (first === null || second === null) return (first === null) - (second === null);
    return order.sign * (typeof first === "number" ? first - second : collator.compare(first, second));
  }

  function refresh() {
    const [words, fate, step] = [byId("search").value.trim().toLowerCase(), byId("fate").value, byId("step").value];
    matches = columns.filter(
      (column) =>
        texts.get(column).includes(words) &&
        (!fate || column.fate === fate) &&
        (!step || column.step === step) &&
        (related === null || column.related === related),
    );
    // A column's own row comes before those whose reasons mention it.
    const nearness = ({ name }) => (name.toLowerCase() === words) + name.toLowerCase().includes(words);
    if (order) matches.sort(compare);
    else if (words) matches.sort((one, other) => nearness(other) - nearness(one));
    byId("rows").replaceChildren();
    byId("rows").closest(".scroll").scrollTop = 0;
    showMore();
  }

  for (const key of ["fate", "step"]) {
    const values = new Set(columns.map((column) => column[key]).filter(Boolean));
    byId(key).append(...[...values].map((value) => new Option(value, value)));
  }
  document.querySelector(".controls").addEventListener("input", () => {
    related = null;
    refresh();
  });
  for (const heading of headings) {
    heading.addEventListener("click", () => {
      const { key } = heading.dataset;
      order = { key, sign: order?.key === key ? -order.sign : heading.className === "number" ? -1 : 1 };
      for (const other of headings) other.ariaSort = null;
      heading.ariaSort = order.sign > 0 ? "ascending" : "descending";
      refresh();
    });
  }
  for (const link of document.querySelectorAll("a[data-step], a[data-related]")) {
    link.addEventListener("click", () => {
      related = JSON.parse(link.dataset.related ?? "null");
      byId("search").value = "";
      byId("fate").value = "dropped";
      byId("step").value = link.dataset.step ?? "";
      refresh();
    });
  }
  byId("more").addEventListener("click", showMore);
  byId("csv").addEventListener("click", download);
  byId("rows").closest(".scroll").addEventListener("scrollend", ({ target }) => {
    if (target.scrollTop + target.clientHeight > target.scrollHeight - 50) showMore();
  });
  // After Back, the browser puts the filters' values back just before this event.
  addEventListener("pageshow", () => setTimeout(refresh));
  refresh();
}

function listValues(list, traces) {
  // Hover texts are escaped for Plotly. A parser's document is inert, so reading the text back runs nothing.
  const plain = (text) => new DOMParser().parseFromString(text.replaceAll("<br>", "; "), "text/html").body.textContent;
  const short = (value) => (typeof value === "number" ? Number(value.toPrecision(4)) : value);
  const lines = traces.flatMap((trace) => {
    if (trace.hoverinfo === "skip") return [];
    const texts = trace.hovertext?.flat() ?? [];
    if (texts[0]?.startsWith("<b>")) return texts;
    return trace.x.map((x, at) => [trace.name ?? texts[at], `${short(x)}, ${short(trace.y[at])}`].filter(Boolean).join(": "));
  });
  lines.sort((one, other) => other.startsWith("<b>chosen") - one.startsWith("<b>chosen"));
  list.replaceChildren(...lines.map((line) => element("li", "", plain(line))));
}

async function drawFigures() {
  const style = getComputedStyle(document.body);
  const colour = (name) => style.getPropertyValue(name);
  const axis = {
    automargin: true,
    // Without zooming, a swipe that starts in a plot scrolls the page.
    fixedrange: true,
    gridcolor: colour("--line"),
    zerolinecolor: colour("--line"),
    title: { standoff: 8 },
  };
  const layout = {
    font: { family: style.fontFamily, size: innerWidth < 640 ? 10 : 12, color: colour("--soft") },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    margin: { l: 8, r: 8, t: 26, b: 8 },
    xaxis: axis,
    yaxis: axis,
    barmode: "overlay",
    hovermode: "closest",
    dragmode: false,
    hoverlabel: { align: "left", bgcolor: colour("--card"), bordercolor: colour("--soft"), font: { color: colour("--ink") } },
    legend: { orientation: "h", traceorder: "normal", x: 1, xanchor: "right", y: 1, yanchor: "bottom" },
  };
  for (const plot of document.querySelectorAll(".plot")) {
    const figure = JSON.parse(plot.nextElementSibling.textContent);
    const values = plot.parentElement.querySelector(".values");
    values.addEventListener("toggle", () => listValues(values.lastElementChild, figure.data), { once: true });
    const settings = { displayModeBar: false, responsive: true };
    await Plotly.newPlot(plot, figure.data, { ...figure.layout, template: { layout } }, settings);
    // The page answers between one figure and the next.
    await new Promise((resume) => setTimeout(resume));
  }
  document.body.dataset.drawn = "all";
}

columnTable();
addEventListener("DOMContentLoaded", drawFigures);
