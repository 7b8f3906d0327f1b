import { byId, element } from "./dom.js";
import { connect } from "./socket.js";

const FEED_LENGTH = 100;
const TONES = {
  answered: "good", closed: "good",
  rerouted: "warn", awaiting_approval: "warn", half_open: "warn", limited: "warn", unconfigured: "warn", refused: "warn",
  unavailable: "bad", unhealthy: "bad", failed: "bad", open: "bad", forced_open: "bad",
};

const feed = byId("feed");
const rows = new Map(); // by id: the socket repeats itself when it catches up
let agents = new Map();
let clockSkew = 0;

const count = (number) => Math.round(number).toLocaleString();
const duration = (ms) => (ms < 1000 ? `${ms < 10 ? ms.toFixed(1) : Math.round(ms)} ms` : `${(ms / 1000).toFixed(1)} s`);
const share = (part, whole) => `${whole ? ((100 * part) / whole).toFixed(1) : 0}%`;
const state = (name) => element("span", { class: `state ${TONES[name] ?? ""}` }, name.replace("_", " "));
const cell = (kind, ...children) => element("td", { class: kind }, ...children);
const serverNow = () => Date.now() + clockSkew;

const handlers = {
  status(status) {
    clockSkew = status.now * 1000 - Date.now();
    const figures = {
      Requests: count(status.requests),
      Unmatched: share(status.outcomes.unmatched ?? 0, status.requests),
      "Agent failures": share(status.failures, status.requests),
      "Mean routing time": duration(status.mean_route_ms),
      Tokens: count(status.tokens),
      Cost: `$${status.cost_usd.toFixed(status.cost_usd < 1 ? 4 : 2)}`,
    };
    byId("figures").replaceChildren(
      ...Object.entries(figures).map(([name, value]) =>
        element("div", { class: "card" }, element("dt", {}, name), element("dd", {}, value))),
    );
    const before = agents;
    agents = new Map(status.agents.map((agent) => [agent.name, { ...before.get(agent.name) ?? agent, ...figuresOf(agent) }]));
    status.agents.forEach(handlers.breaker);
    drawAgents();
  },

  approvals({ ids, shown }) {
    byId("waiting").hidden = !ids.length;
    byId("waiting-count").textContent = `${ids.length} waiting for approval`;
    byId("waiting-list").replaceChildren(
      ...shown.map(({ summary, args }) => element("li", {}, `${summary}: `, element("code", {}, args))),
    );
  },

  breaker({ name, breaker, generation, until, reason }) {
    const agent = agents.get(name);
    if (!agent || generation <= agent.generation) return;
    Object.assign(agent, { breaker, generation, until, reason });
    const text = element("td", { colspan: 8 }, `The breaker of ${name} is now `, state(breaker), `: ${reason}`);
    addRow(`${name}:${generation}`, serverNow(), { class: "breaker" }, text);
    drawAgents();
  },

  decision(decision) {
    const { id, intent, agent } = decision;
    const route = [agent && agent !== intent ? `${intent} → ${agent}` : intent, ...decision.others].join(" + ");
    const link = element("a", { href: `${feed.dataset.detail}${id}/`, title: decision.reason }, decision.message || decision.reason);
    addRow(
      id,
      Date.parse(decision.created),
      { "data-decision": id },
      cell("", decision.user || decision.caller),
      cell("wide", link),
      cell("", route),
      cell("muted", decision.stage.replace("_", "-")),
      cell("number", intent ? `${Math.round(decision.confidence * 100)}%` : ""),
      cell("", state(decision.outcome)),
      cell("number", duration(decision.route_ms)),
      cell("number", duration(decision.total_ms)),
    );
  },
};

/** All but the breaker, which moves only forwards and so goes through its own handler. */
function figuresOf({ breaker, generation, until, reason, ...rest }) {
  return rest;
}

function addRow(id, time, attributes, ...cells) {
  if (rows.has(id)) return;
  const row = element("tr", attributes, cell("muted", new Date(time).toLocaleTimeString()), ...cells);
  Object.assign(row, { rowId: id, time });
  rows.set(id, row);
  feed.insertBefore(row, [...feed.children].find((other) => other.time <= time) ?? null);
  if (rows.size > FEED_LENGTH) {
    rows.delete(feed.lastElementChild.rowId);
    feed.lastElementChild.remove();
  }
  byId("feed-empty").hidden = true;
}

function drawAgents() {
  byId("agents").replaceChildren(...[...agents.values()].map((agent) =>
    element("li", { class: "card", "data-agent": agent.name },
      element("p", { class: "title" }, element("strong", {}, agent.name), state(headline(agent))),
      element("p", { class: "muted" }, agent.breaker === "closed" ? agent.trouble || agent.description : trouble(agent)),
      element("p", {}, `${count(agent.requests)} routed · ${count(agent.failures)} failed · mean ${duration(agent.mean_ms)}`),
    )));
}

function headline({ enabled, breaker, health }) {
  if (!enabled) return "disabled";
  return breaker === "closed" && ["unhealthy", "unconfigured"].includes(health) ? health : breaker;
}

function trouble({ breaker, reason, until }) {
  if (breaker !== "open") return reason;
  const seconds = Math.ceil(until - serverNow() / 1000);
  return `${reason}; ${seconds > 0 ? `next probe in ${seconds} s` : "the next request is a probe"}`;
}

function showConnection(text, tone) {
  Object.assign(byId("connection"), { textContent: text, className: `state ${tone}` });
}

connect("/ws/dashboard/", {
  onMessage: ({ items }) => items.forEach((item) => handlers[item.type](item)),
  onOpen: () => showConnection("Live", "good"),
  onClose: () => showConnection("Reconnecting", "bad"),
});
setInterval(() => [...agents.values()].some((agent) => agent.breaker === "open") && drawAgents(), 1000);
