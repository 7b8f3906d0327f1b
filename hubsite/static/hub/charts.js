import { element, shape } from "./dom.js";
import { count, duration, money, percent } from "./format.js";

/** Bars in layers, back to front. Each layer is a class and its values. */
export function bars(layers, label, titles = []) {
  const most = Math.max(...layers.flatMap(([, values]) => values)) || 1;
  const rects = layers.flatMap(([kind, values]) => values.flatMap((value, at) => {
    const height = Math.max((100 * value) / most, 3);
    const place = { class: kind, x: at + 0.1, width: 0.8, y: 100 - height, height };
    return value ? [shape("rect", place, shape("title", {}, titles[at] ?? ""))] : [];
  }));
  const frame = { viewBox: `0 0 ${layers[0][1].length} 100`, preserveAspectRatio: "none" };
  return shape("svg", { class: "bars", role: "img", "aria-label": label, ...frame }, ...rects);
}

function figure(title, note, layers, titles, [from, to]) {
  return element("figure", { class: "card" },
    element("p", { class: "row" }, element("strong", {}, title), note),
    bars(layers, `${title}: ${note}`, titles),
    element("p", { class: "row" }, element("span", {}, from), element("span", {}, to)));
}

export function charts({ series, confidence, period, learning, cost_usd: cost, unpriced_requests: unpriced }) {
  const style = period.endsWith("h") ? { timeStyle: "short", hourCycle: "h23" } : { month: "short", day: "numeric" };
  const format = new Intl.DateTimeFormat([], { ...style, timeZone: "UTC" });
  const when = (bucket) => format.format(bucket.start * 1000);
  const values = (name) => series.map((bucket) => bucket[name] ?? 0);
  const peak = (name, show) => (Math.max(...values(name)) ? `peak ${show(Math.max(...values(name)))}` : "none");
  const titles = (describe) => series.map((bucket) => `${when(bucket)}: ${describe(bucket)}`);
  const ends = [when(series[0]), "now"];
  const shares = series.map((bucket) => bucket.routed_without_llm);
  const latestShare = shares.findLast((share) => share !== null);
  const localShare = () => figure("Routed locally", latestShare === undefined ? "none" : `latest ${percent(latestShare)}`,
    [["faint", shares.map((share) => (share === null ? 0 : 1))], ["", values("routed_without_llm")]],
    titles((each) => percent(each.routed_without_llm)), ends);
  return [
    figure("Requests and errors", peak("requests", count), [["", values("requests")], ["bad", values("errors")]],
      titles((each) => `${count(each.requests)} requests, ${count(each.errors)} errors`), ends),
    figure("Latency p50, p95", peak("p95_ms", duration), [["faint", values("p95_ms")], ["", values("p50_ms")]],
      titles((each) => `p50 ${duration(each.p50_ms)}, p95 ${duration(each.p95_ms)}`), ends),
    figure("Cost", unpriced && !cost ? "unpriced" : peak("cost_usd", money), [["", values("cost_usd")]],
      titles((each) => money(each.cost_usd, each.unpriced_requests)), ends),
    figure("Confidence", `${count(confidence.reduce((a, b) => a + b))} routed`, [["", confidence]],
      confidence.map((number, tenth) => `${tenth * 10} to ${tenth * 10 + 10}%: ${count(number)}`), ["0%", "100%"]),
    ...(learning ? [localShare()] : []),
  ];
}
