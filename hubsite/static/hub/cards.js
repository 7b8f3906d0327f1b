import { bars } from "./charts.js";
import { byId, element, post } from "./dom.js";
import { count, duration, state } from "./format.js";

const form = byId("operate");
export const ROUTER = "(router)";
export const titleOf = (name) => (name === ROUTER ? "LLM router" : name);

const cards = new Map(); // kept between updates, so that a button keeps its focus
const lastCalls = new Map();

export function noteCalls({ id, created, results }) {
  for (const [name, result] of Object.entries(results)) {
    if (!(lastCalls.get(name)?.created > created)) lastCalls.set(name, { id, created, result });
  }
}

/** Health checks and breakers take a while to notice. */
export function failedLast(name) {
  const call = lastCalls.get(name);
  return call?.result === "answered" ? undefined : call;
}

export function drawCards(agents, { minutes, period }, now) {
  for (const [name, card] of cards) {
    if (!agents.has(name) && cards.delete(name)) card.remove();
  }
  for (const agent of agents.values()) {
    if (!cards.has(agent.name)) cards.set(agent.name, byId("agents").appendChild(newCard(agent.name)));
    const [body, actions] = cards.get(agent.name).children;
    const errors = Object.entries(agent.errors_by_kind).map(([kind, number]) => `${kind.replaceAll("_", " ")} (${count(number)})`);
    const [title, about, figures, why] = body.children;
    title.firstChild.search = `period=${period}`;
    title.lastChild.replaceWith(state(agent.state));
    about.textContent = describe(agent, now);
    figures.replaceChildren(
      bars([["", agent.series]], `Calls to ${titleOf(agent.name)} over time`),
      element("p", {}, `Calls: ${count(agent.attempts)} · ${rate(agent.attempts / minutes)}`),
      element("p", {}, `p50 ${duration(agent.p50_ms)} · p95 ${duration(agent.p95_ms)}`),
      element("p", { class: errors.length ? "" : "muted" }, errors.length ? `Errors: ${errors.join(", ")}` : "No errors"),
      ...teamworkLines(agent),
      ...thumbsLines(agent),
    );
    const failed = failedLast(agent.name);
    why.hidden = !failed;
    if (failed) why.firstChild.href = `${byId("feed").dataset.detail}${failed.id}/`;
    const [force, reset, toggle] = actions.children;
    force.hidden = !form.dataset.breakers || agent.name === "fallback" || agent.breaker === "forced_open";
    reset.hidden = !form.dataset.breakers || !agent.can_reset;
    toggle.hidden = !form.dataset.agents || agent.name === "fallback" || !agent.stored;
    Object.assign(toggle, agent.enabled ? { value: "disable", textContent: "Disable" } : { value: "enable", textContent: "Enable" });
  }
}

function teamworkLines({ hand_overs_made: made, hand_overs_received: received, times_consulted: consulted }) {
  const lines = [];
  if (made || received) lines.push(`Hand-overs: ${count(made)} made, ${count(received)} received`);
  if (consulted) lines.push(`Consulted: ${count(consulted)}`);
  return lines.map((line) => element("p", {}, line));
}

function thumbsLines({ thumbs_up: up, thumbs_down: down, poorly_rated: isPoor }) {
  const lines = [];
  if (up || down) lines.push(element("p", {}, `Thumbs: ${count(up)} up, ${count(down)} down`));
  if (isPoor) lines.push(element("p", { class: "poor" }, "Mostly thumbs-down in the last 7 days"));
  return lines;
}

function rate(perMinute) {
  const say = (number, unit) => `${+number.toFixed(1)} ${unit}`;
  if (perMinute >= 1) return say(perMinute, "a minute");
  if (perMinute * 60 >= 1) return say(perMinute * 60, "an hour");
  return say(perMinute * 1440, "a day");
}

function newCard(name) {
  const link = element("a", { class: "name", href: `${byId("agents").dataset.pages}${encodeURIComponent(name)}/` }, titleOf(name));
  const why = element("p", {}, element("a", {}, "Its last call failed. See why"));
  const button = (value, text) => element("button", { value }, text);
  return element("li", { class: "card", "data-agent": name },
    element("div", {}, element("p", { class: "row" }, link, element("span")), element("p", { class: "muted" }), element("div", { class: "counts" }), why),
    element("p", { class: "actions" }, button("open", "Force open"), button("reset", "Reset"), button("disable", "Disable")),
    element("p", { class: "notice bad", role: "alert", hidden: "" }));
}

function describe({ state, cause, until, description }, now) {
  if (!cause || state === "disabled") return description;
  if (state !== "open") return cause;
  const seconds = Math.ceil(until - now / 1000);
  return `${cause}; ${seconds > 0 ? `next probe in ${seconds} s` : "the next request is a probe"}`;
}

/** An action swaps its button for the opposite one, which the second click of a double click must not press. */
export function onOperated(refresh) {
  const busy = new Set();
  form.addEventListener("click", (event) => event.detail > 1 && event.target.matches("button") && event.preventDefault());
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const { submitter } = event;
    const card = submitter.closest("li");
    if (busy.has(card)) return;
    busy.add(card);
    const response = await post(form, { agent: card.dataset.agent, action: submitter.value }).catch(() => ({}));
    const problem = card.querySelector(".notice");
    problem.textContent = `"${submitter.textContent}" did not go through. Reload the page and try again.`;
    problem.hidden = Boolean(response.ok);
    card.querySelector(".name").focus(); // the button itself may be about to go
    problem.scrollIntoView({ block: "nearest" });
    refresh();
    busy.delete(card);
  });
}
