import { byId, element } from "./dom.js";

const { tones, words } = JSON.parse(byId("states").textContent);
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

export const tone = (name) => tones[name] ?? "bad";
export const state = (name) => element("span", { class: `state ${tone(name)}` }, words[name] ?? name.replaceAll("_", " "));
export const count = (number) => (number < 1e5 ? Math.round(number).toLocaleString() : compact.format(number));
export const percent = (share) => (Number.isFinite(share) ? `${+(100 * share).toFixed(1)}%` : "–");

/** What was used and has no price never reads as $0. */
export function money(usd, unpriced = 0) {
  if (unpriced && !usd) return "unpriced";
  const digits = usd && usd < 1 ? 4 : 2;
  const amount = usd.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
  const dollars = usd && usd < 0.00005 ? "<$0.0001" : `$${amount}`;
  return unpriced ? `${dollars} + unpriced` : dollars;
}

export function duration(ms) {
  if (ms === null) return "–";
  return ms < 1000 ? `${ms < 10 ? ms.toFixed(1) : Math.round(ms)} ms` : `${(ms / 1000).toFixed(1)} s`;
}
