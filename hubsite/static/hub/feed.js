import { byId, element } from "./dom.js";
import { duration, state } from "./format.js";

const LENGTH = 200;
const PAINT_MS = 150;

const body = byId("feed");
const filters = byId("feed-filters").elements;
const clock = new Intl.DateTimeFormat([], { timeStyle: "medium", hourCycle: "h23", timeZone: "UTC" });
const calendar = new Intl.DateTimeFormat("en", { month: "short", day: "numeric", timeZone: "UTC" });
const entries = new Map(); // by id: the socket repeats itself when it catches up
let frozen = null; // what was there when the feed was paused
let scheduled = false;

const cell = (kind, ...children) => element("td", { class: kind }, ...children);

export function addDecision(decision) {
  const { id, message, reason, user, caller, route, outcomes, parts, stage, confidence } = decision;
  add({ id, time: Date.parse(decision.created), parts: parts.length ? parts : [decision], text: `${message} ${user} ${caller}` }, () => [
    { "data-decision": id },
    cell("wide", element("a", { href: `${body.dataset.detail}${id}/`, title: reason }, message || reason || "(hidden)")),
    cell("short", user || caller),
    element("td", { class: "short", title: `${route}: ${stage}, ${Math.round(confidence * 100)}%` }, route),
    cell("", ...outcomes.flatMap((outcome) => [state(outcome), " "])),
    cell("number", duration(decision.total_ms)),
  ]);
}

export function addBreakerChange({ name, breaker, generation, reason }, time) {
  add({ id: `${name}:${generation}`, time, parts: [{ agent: name }], text: reason }, () => [
    { class: "breaker" },
    element("td", { colspan: 5 }, `Breaker of ${name} `, state(breaker), ` (${reason})`),
  ]);
}

/** Rows are built only when painted, and painted a few times a second however fast they come. */
function add(entry, describe) {
  if (entries.has(entry.id)) return;
  entries.set(entry.id, { ...entry, describe });
  if (!scheduled) setTimeout(paint, body.firstChild ? PAINT_MS : 0);
  scheduled = true;
}

function paint() {
  scheduled = false;
  const newest = [...entries.values()].sort((a, b) => b.time - a.time);
  for (const entry of newest.splice(LENGTH * 5)) entries.delete(entry.id);
  const rows = (frozen ?? newest).filter(matches).slice(0, LENGTH).map(rowOf);
  const wanted = new Set(rows);
  for (const row of [...body.children]) if (!wanted.has(row)) row.remove();
  let next = body.firstChild;
  for (const row of rows) {
    if (row === next) next = next.nextSibling;
    else body.insertBefore(row, next);
  }
  byId("feed-empty").hidden = entries.size > 0;
  byId("feed-filtered").hidden = rows.length > 0 || !entries.size;
}

function rowOf(entry) {
  if (entry.row) return entry.row;
  const [attributes, ...cells] = entry.describe();
  return (entry.row = element("tr", attributes, cell("muted", `${calendar.format(entry.time)}, ${clock.format(entry.time)}`), ...cells));
}

function matches({ text, parts }) {
  const words = filters.text.value.toLowerCase().split(/\s+/);
  return words.every((word) => text.toLowerCase().includes(word)) && parts.some(partMatches);
}

function partMatches({ intent, agent, outcome }) {
  const [wantedAgent, wantedOutcome] = [filters.agent.value, filters.outcome.value];
  return (!wantedAgent || [intent, agent].includes(wantedAgent)) && (!wantedOutcome || outcome === wantedOutcome);
}

byId("feed-filters").addEventListener("input", paint);
byId("feed-filters").addEventListener("submit", (event) => event.preventDefault());
byId("pause").addEventListener("click", ({ target }) => {
  frozen = frozen ? null : [...entries.values()].sort((a, b) => b.time - a.time);
  target.textContent = frozen ? "Resume" : "Pause";
  paint();
});
