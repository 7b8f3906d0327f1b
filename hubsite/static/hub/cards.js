import { bars } from "./charts.js";
import { byId, element, post, showProblem } from "./dom.js";
import { condition, count, duration, state } from "./format.js";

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

export function drawCards(agents, minutes, now) {
  for (const [name, card] of cards) {
    if (!agents.has(name) && cards.delete(name)) card.remove();
  }
  for (const agent of agents.values()) {
    if (!cards.has(agent.name)) cards.set(agent.name, byId("agents").appendChild(newCard(agent.name)));
    const [body, actions] = cards.get(agent.name).children;
    const errors = Object.entries(agent.errors_by_kind).map(([kind, number]) => `${kind.replaceAll("_", " ")} (${count(number)})`);
    const [title, about, figures, why] = body.children;
    title.lastChild.replaceWith(state(condition(agent)));
    about.textContent = describe(agent, now);
    figures.replaceChildren(
      bars([["", agent.series]], `Calls to ${titleOf(agent.name)} over time`),
      element("p", {}, `Calls: ${count(agent.attempts)} · ${rate(agent.attempts / minutes)}`),
      element("p", {}, `p50 ${duration(agent.p50_ms)} · p95 ${duration(agent.p95_ms)}`),
      element("p", { class: errors.length ? "" : "muted" }, errors.length ? `Errors: ${errors.join(", ")}` : "No errors"),
    );
    const failed = failedLast(agent.name);
    why.hidden = !failed;
    if (failed) why.firstChild.href = `${byId("feed").dataset.detail}${failed.id}/`;
    const [force, reset, toggle] = actions.children;
    force.hidden = !form.dataset.breakers || agent.name === "fallback" || agent.breaker === "forced_open";
    reset.hidden = !form.dataset.breakers || agent.breaker === "closed";
    toggle.hidden = !form.dataset.agents || agent.name === "fallback" || !agent.stored;
    Object.assign(toggle, agent.enabled ? { value: "disable", textContent: "Disable" } : { value: "enable", textContent: "Enable" });
  }
}

function rate(perMinute) {
  const [number, unit] = [[perMinute, "a minute"], [perMinute * 60, "an hour"]].find(([each]) => each >= 1) ?? [perMinute * 1440, "a day"];
  return `${+number.toFixed(1)} ${unit}`;
}

function newCard(name) {
  const filter = name === ROUTER ? "stage=llm" : `agent=${encodeURIComponent(name)}`;
  const link = element("a", { class: "name", href: `${byId("feed").dataset.detail}?${filter}` }, titleOf(name));
  const why = element("p", {}, element("a", {}, "Its last call failed. See why"));
  const button = (value, text) => element("button", { value }, text);
  return element("li", { class: "card", "data-agent": name },
    element("div", {}, element("p", { class: "row" }, link, element("span")), element("p", { class: "muted" }), element("div"), why),
    element("p", { class: "actions" }, button("open", "Force open"), button("reset", "Reset"), button("disable", "Disable")));
}

function describe({ breaker, reason, until, trouble, description }, now) {
  if (breaker === "closed") return trouble || description;
  const why = trouble && trouble !== reason ? `${trouble.replace(/\.$/, "")}. Breaker: ${reason}` : `Breaker: ${reason}`;
  if (breaker !== "open") return why;
  const seconds = Math.ceil(until - now / 1000);
  return `${why}; ${seconds > 0 ? `next probe in ${seconds} s` : "the next request is a probe"}`;
}

export function onOperated(refresh) {
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const { submitter } = event;
    const response = await post(form, { agent: submitter.closest("li").dataset.agent, action: submitter.value }).catch(() => ({}));
    showProblem(response.ok ? "" : `"${submitter.textContent}" did not go through. Reload the page and try again.`);
    submitter.closest("li").querySelector(".name").focus(); // the button itself may be about to go
    refresh();
  });
}
