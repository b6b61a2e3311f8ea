#include "report/style.h"

namespace onnxtune {
namespace {

constexpr std::string_view kPageStart = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="generator" content="onnxtune">)";

constexpr std::string_view kPageHead = R"(
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<link rel="icon" href="data:,">
)";

constexpr std::string_view kChartCss = R"(
:root { color-scheme: light dark; --page: #f5f6f8; --paper: #fff; --ink: #1b2230; --soft: #566072;
  --line: #e0e3e9; --blue: #1f66c9; --orange: #c2570c; --green: #14794c; --purple: #7d4bc4;
  --teal: #0f8d9e; --pink: #c43d86; --grey: #838b99; --red: #c62f35; --gold: #a07d00; }
@media (prefers-color-scheme: dark) {
  :root { --page: #12151b; --paper: #1b2029; --ink: #e6e9ef; --soft: #a2abba; --line: #303745;
    --blue: #6aa8ff; --orange: #ffa255; --green: #52cc92; --purple: #b691f5; --teal: #55cfdf;
    --pink: #f582bd; --grey: #7d8695; --red: #ff7b80; --gold: #e8cf55; } }
.fp32, .other { --hue: var(--grey); } .w8, .front, .weight { --hue: var(--blue); }
.int8, .pick, .local { --hue: var(--orange); } .w4, .accumulated { --hue: var(--purple); }
.w16 { --hue: var(--teal); } .fp16 { --hue: var(--green); } .int8-dynamic { --hue: var(--pink); }
.w6 { --hue: var(--gold); } .w10 { --hue: var(--red); } .float { --hue: var(--ink); }
.chart { font: 12px system-ui, sans-serif; }
.chart text { fill: var(--ink); } .chart .soft { fill: var(--soft); }
.chart .title { font-size: 14px; font-weight: 600; }
.chart .middle { text-anchor: middle; } .chart .end { text-anchor: end; }
.chart .label { font-weight: 600; pointer-events: none; paint-order: stroke; stroke: var(--paper);
  stroke-width: 3px; }
.chart .paper { fill: var(--paper); } .chart .grid { stroke: var(--line); }
.chart .axis { stroke: var(--grey); }
.chart .rule { stroke: var(--red); stroke-dasharray: 5 4; } .chart .rule-label { fill: var(--red); }
.chart g rect, .chart circle { fill: var(--hue); } .chart circle { stroke: var(--paper); }
.chart .other circle { fill: var(--paper); stroke: var(--hue); stroke-width: 1.5; }
.chart .joint { fill: none; stroke: var(--hue); stroke-width: 1.5; opacity: 0.55; }
)";

constexpr std::string_view kPageCss = R"(
* { box-sizing: border-box; }
body { margin: 0; background: var(--page); color: var(--ink); font: 15px/1.5 system-ui, sans-serif; }
main { max-width: 1160px; margin: auto; padding: 24px 20px 48px; }
h1 { margin: 0; font-size: 26px; overflow-wrap: anywhere; } h2 { margin: 32px 0 4px; font-size: 19px; }
h3 { margin: 22px 0 4px; font-size: 16px; } p { margin: 6px 0; } a { color: var(--blue); }
.lead { font-size: 17px; margin-bottom: 14px; } .note { margin: 2px 0; color: var(--soft); font-size: 13.5px; }
.alert { border-left: 4px solid var(--orange); background: var(--paper); padding: 8px 14px; margin: 12px 0; }
.scroll, .card, .chart, figure { background: var(--paper); border: 1px solid var(--line); border-radius: 8px; }
.scroll { overflow: auto; margin: 12px 0; } section .scroll, details .scroll { max-height: 640px; }
.card { padding: 10px 16px; margin: 12px 0; }
.card p { overflow-wrap: anywhere; }
.charts { display: grid; gap: 12px; margin: 12px 0;
  grid-template-columns: repeat(auto-fill, minmax(min(440px, 100%), 1fr)); }
.chart { width: 100%; } [data-point] { cursor: pointer; outline: none; }
.chart .chosen { stroke: var(--ink) !important; stroke-width: 2.5 !important; }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 6px 12px; text-align: left; border-bottom: 1px solid var(--line); }
tbody tr:last-child > * { border-bottom: 0; } .verdicts th, .verdicts td { white-space: nowrap; }
.verdicts tbody th { color: var(--soft); font-weight: 400; }
.sortable { font-size: 13.5px; } .sortable td, .sortable th { padding: 4px 9px; }
.sortable td.long { min-width: 190px; }
.sortable td:not(.number) { overflow-wrap: break-word; max-width: 330px; }
.sortable th { position: sticky; top: 0; background: var(--paper); box-shadow: 0 1px var(--line); }
.number { text-align: right; } td.number { white-space: nowrap; } th button { text-align: inherit; }
button { font: inherit; color: inherit; background: none; border: 0; padding: 0; cursor: pointer; }
[aria-sort=ascending] button::after { content: " \25b4"; }
[aria-sort=descending] button::after { content: " \25be"; }
nav { margin-top: 32px; border-bottom: 1px solid var(--line); }
nav button { padding: 6px 16px; font-size: 17px; color: var(--soft); }
nav [aria-pressed=true] { color: var(--ink); font-weight: 600; box-shadow: 0 2px var(--orange); }
.certified { color: var(--green); font-weight: 600; }
.estimated, .insufficient { color: var(--orange); font-weight: 600; }
.matrix td, .matrix thead th { text-align: center; min-width: 110px; }
.matrix td { height: 58px; border: 2px solid var(--paper); }
.matrix p { margin: 0; font-size: 13px; overflow-wrap: anywhere; }
.matrix th { border: 0; font-size: 13.5px; } .idle { color: var(--soft); font-size: 13px; }
.heat { background: color-mix(in srgb, color-mix(in srgb, var(--red) var(--heat), var(--blue))
  calc(14% + var(--heat) * 0.4), var(--paper)); }
.failed { color: var(--red); font-weight: 600; }
.graph { display: block; font: 12px system-ui, sans-serif; } .graph path { fill: none; stroke: var(--grey); }
.graph rect { fill: color-mix(in srgb, var(--hue) 20%, var(--paper)); stroke: var(--hue); }
.graph .op { fill: var(--ink); font-weight: 600; font-size: 11px; } .graph .why { fill: var(--red); }
.graph .name { fill: var(--soft); font-size: 10px; } .even { --hue: var(--green); } .odd { --hue: var(--blue); }
.faulty { --hue: var(--red); } .dragged { --hue: var(--gold); }
.format { white-space: nowrap; }
.format::before { content: ""; display: inline-block; width: 9px; height: 9px; margin-right: 6px;
  border-radius: 2px; background: var(--hue); }
.strip { display: flex; height: 12px; margin: 8px 0; border-radius: 3px; overflow: hidden; }
.strip span { background: var(--hue); }
pre { margin: 8px 0; padding: 8px 12px; white-space: pre-wrap; overflow-wrap: anywhere; font-size: 13px;
  border: 1px solid var(--line); border-radius: 6px; user-select: all; }
.samples { display: grid; gap: 12px; margin: 12px 0; grid-template-columns: repeat(auto-fill, minmax(250px, 1fr)); }
figure { display: flex; gap: 12px; margin: 0; padding: 10px; font-size: 13px; overflow-wrap: anywhere; }
figure img { width: 96px; height: 96px; flex: none; object-fit: contain; border-radius: 4px; }
figure p { margin: 0 0 2px; } summary { cursor: pointer; color: var(--soft); }
)";

constexpr std::string_view kPageScript = R"js(
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

function showPlan(point) {
  for (const card of all("[data-plan]")) card.hidden = card.dataset.plan !== point;
  for (const mark of all("[data-point]")) {
    mark.classList.toggle("chosen", mark.dataset.point === point);
  }
}
for (const mark of all("[data-point]")) {
  mark.onpointerenter = mark.onfocus = () => showPlan(mark.dataset.point);
}
showPlan(document.querySelector("[data-plan]:not([hidden])")?.dataset.plan);

function showPick(pick) {
  for (const part of all("[data-pick]")) part.hidden = part.dataset.pick !== pick;
  for (const tab of all("nav button")) tab.setAttribute("aria-pressed", tab.textContent === pick);
}
for (const tab of all("nav button")) tab.onclick = () => showPick(tab.textContent);
showPick(document.querySelector("nav button")?.textContent);

function sortBy(heading) {
  const table = heading.closest("table");
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of all("th", table)) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const rows = all("tbody tr", table).sort((first, second) => {
    const [a, b] = [first, second].map((row) => row.cells[heading.cellIndex]);
    if (!a.textContent || !b.textContent) return !a.textContent - !b.textContent;
    if (a.dataset.value) return sign * (a.dataset.value - b.dataset.value);
    return sign * a.textContent.localeCompare(b.textContent, "en", { numeric: true });
  });
  table.tBodies[0].append(...rows);
}
for (const heading of all(".sortable th")) heading.onclick = () => sortBy(heading);
)js";

}  // namespace

Markup chart_style() { return Markup::trusted(kChartCss); }

std::string html_page(const std::string& title, const Markup& body) {
  const Markup page =
      Markup::trusted(kPageStart) + Markup::trusted(kPageHead) + element("title", title) +
      element("style", chart_style() + Markup::trusted(kPageCss)) + Markup::trusted("</head>") +
      element("body", element("main", body) + element("script", Markup::trusted(kPageScript)));
  return page.source() + "</html>\n";
}

}  // namespace onnxtune
