"use strict";
// Users' text reaches the page through textContent only.

const byId = (id) => document.getElementById(id);

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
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
    score: (column) => [column.score === null ? "" : String(Number(column.score.toPrecision(4)))],
    missing: (column) => [column.missing?.toLocaleString("en") ?? ""],
    folds: (column) => [column.folds === null ? "" : `${Math.round(100 * column.folds)}%`],
    reason: (column) => {
      if (!column.said.length) return [column.reason];
      const others = column.said.map(([step, reason]) => element("p", "", element("b", "", step), ` ${reason}`));
      return [element("details", "", element("summary", "", column.reason), ...others)];
    },
  };

  function row(column) {
    const cell = ({ dataset: { key }, className }) => element("td", className || key, ...cells[key](column));
    return element("tr", "", ...headings.map(cell));
  }

  function showMore() {
    const shown = byId("rows").childElementCount;
    byId("rows").append(...matches.slice(shown, shown + ROWS_AT_ONCE).map(row));
    byId("more").hidden = shown + ROWS_AT_ONCE >= matches.length;
  }

  function compare(one, other) {
    const [first, second] = [one[order.key], other[order.key]];
    if (first === null || second === null) return (first === null) - (second === null);
    return order.sign * (typeof first === "number" ? first - second : collator.compare(first, second));
  }

  function refresh() {
    const [words, fate, step] = [byId("search").value.toLowerCase(), byId("fate").value, byId("step").value];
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
    const [found, all] = [matches, columns].map((list) => list.length.toLocaleString("en"));
    byId("count").textContent = `${found} of ${all} columns${related === null ? "" : `, related to ${related}`}`;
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
  refresh();
}

async function drawFigures() {
  const style = getComputedStyle(document.body);
  const colour = (name) => style.getPropertyValue(name);
  const axis = {
    automargin: true,
    gridcolor: colour("--line"),
    zerolinecolor: colour("--line"),
    title: { standoff: 8 },
  };
  const layout = {
    font: { family: style.fontFamily, size: 12, color: colour("--soft") },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    margin: { l: 8, r: 8, t: 26, b: 8 },
    xaxis: axis,
    yaxis: axis,
    barmode: "overlay",
    hovermode: "closest",
    hoverlabel: { align: "left", bgcolor: colour("--card"), bordercolor: colour("--soft"), font: { color: colour("--ink") } },
    legend: { orientation: "h", traceorder: "normal", x: 1, xanchor: "right", y: 1, yanchor: "bottom" },
  };
  for (const plot of document.querySelectorAll(".plot")) {
    const figure = JSON.parse(plot.nextElementSibling.textContent);
    const settings = { displayModeBar: false, responsive: true };
    await Plotly.newPlot(plot, figure.data, { ...figure.layout, template: { layout } }, settings);
    // The page answers between one figure and the next.
    await new Promise((resume) => setTimeout(resume));
  }
  document.body.dataset.drawn = "all";
}

columnTable();
addEventListener("DOMContentLoaded", drawFigures);
