import { drawCards, failedLast, noteCalls, onOperated, ROUTER, titleOf } from "./cards.js";
import { charts } from "./charts.js";
import { byId, element } from "./dom.js";
import { addBreakerChange, addDecision } from "./feed.js";
import { flow } from "./flow.js";
import { count, duration, money, percent, tone } from "./format.js";
import { connect } from "./socket.js";

let agents = new Map();
let latest = null;
let clockSkew = 0;

const period = () => document.querySelector("[name=period]:checked").value;
const serverNow = () => Date.now() + clockSkew;
const show = (id, text, kind) => Object.assign(byId(id), { textContent: text, className: `state ${kind}` });

const handlers = {
  status(status) {
    if (status.period !== period()) return;
    clockSkew = status.now * 1000 - Date.now();
    latest = status;
    showAsLoading(false);
    agents = new Map([...status.agents, ...routerAsAgent(status.router)].map((agent) => [agent.name, newerOf(agent)]));
    Object.assign(byId("training"), { textContent: status.training_trouble, hidden: !status.training_trouble });
    drawFigures(status);
    byId("charts").replaceChildren(...charts(status));
    byId("flow").replaceChildren(flow(status, agents));
    drawAgents();
  },

  /** The hub says what state that leaves the agent in. */
  breaker(change) {
    if (!(change.generation > agents.get(change.name)?.generation)) return;
    addBreakerChange(change, serverNow());
    send(period());
  },

  approvals({ ids, shown }) {
    byId("waiting").hidden = !ids.length;
    byId("waiting-count").textContent = `${ids.length} waiting for approval`;
    byId("waiting-list").replaceChildren(
      ...shown.map(({ summary, args }) => element("li", {}, summary, ...(args ? [": ", element("code", {}, args)] : []))),
    );
  },

  decision(decision) {
    noteCalls(decision);
    addDecision(decision);
  },
};

/** The LLM router has a card like an agent's. */
function routerAsAgent(router) {
  if (!router) return [];
  return [{ ...router, name: ROUTER, enabled: true, description: `${router.model} decides what the local model is unsure of` }];
}

/** A breaker only moves forwards, in whichever order the news arrives. */
function newerOf(agent) {
  const known = agents.get(agent.name);
  if (agent.generation > known?.generation) addBreakerChange(agent, serverNow());
  if (!(agent.generation < known?.generation)) return agent;
  const { breaker, generation, until, state, cause, can_reset } = known;
  return { ...agent, breaker, generation, until, state, cause, can_reset };
}

/** Figures of another period must not stand under this one's label. */
function showAsLoading(isLoading) {
  document.querySelector("main").classList.toggle("loading", isLoading);
}

function drawFigures(status) {
  const figures = {
    Requests: count(status.requests),
    "Without an LLM": percent(status.routed_without_llm),
    Unmatched: percent((status.outcomes.unmatched ?? 0) / status.requests),
    Errors: percent(status.errors / status.requests),
    "Latency p50": duration(status.p50_ms),
    "Latency p95": duration(status.p95_ms),
    Tokens: count(status.tokens),
    Cost: money(status.cost_usd, status.unpriced_requests),
    "Calls held": count(status.outside_content.held),
    "Held and declined": count(status.outside_content.declined),
  };
  if (status.learning) {
    const { calls_saved: saved, sampled, agreement } = status.learning;
    figures["LLM calls saved"] = count(saved);
    figures[sampled ? `LLM agrees, of ${count(sampled)}` : "LLM agrees"] = sampled ? percent(agreement) : "no sample";
  }
  byId("figures").replaceChildren(...Object.entries(figures).map(([name, value]) =>
    element("div", { class: "card" }, element("dt", {}, name), element("dd", {}, value))));
}

function drawAgents() {
  drawCards(agents, latest, serverNow());
  const named = (kind) => [...agents.values()].filter((agent) => tone(agent.state) === kind).map((agent) => titleOf(agent.name));
  const down = named("bad");
  const failing = named("good").filter(failedLast);
  const poor = [...agents.values()].filter((agent) => agent.enabled && agent.poorly_rated).map((agent) => agent.name);
  if (down.length) show("verdict", `Down: ${down.join(", ")}`, "bad");
  else if (failing.length) show("verdict", `Last call failed: ${failing.join(", ")}`, "warn");
  else if (named("warn").length) show("verdict", `Not ready: ${named("warn").join(", ")}`, "warn");
  else if (poor.length) show("verdict", `Mostly thumbs-down: ${poor.join(", ")}`, "warn");
  else show("verdict", "All agents are healthy", "good");
}

const send = connect(() => `/ws/dashboard/?period=${period()}`, {
  onMessage: ({ items }) => items.forEach((item) => handlers[item.type](item)),
  onOpen: () => show("connection", "Live", "good"),
  onClose: () => show("connection", "Reconnecting", "bad"),
});
onOperated(() => send(period()));
byId("periods").addEventListener("change", () => {
  history.replaceState(null, "", `?period=${period()}`);
  showAsLoading(true);
  send(period());
});
setInterval(() => [...agents.values()].some((agent) => agent.breaker === "open") && drawAgents(), 1000);
