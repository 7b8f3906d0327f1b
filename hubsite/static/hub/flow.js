import { element, shape } from "./dom.js";
import { count, tone } from "./format.js";

const WIDTH = 400;
const HEIGHT = 310;
const COLUMNS = [68, 150, 328];
const LETTER = 7; // wide, on average
const BAR = 6;
const GAP = 15;
const MOST_AGENTS = 10;
const MARKS = { good: "●", warn: "▲", bad: "■", "": "○" };

const cut = (name, room) => (name.length > room ? `${name.slice(0, room - 1)}…` : name);
const labelOf = (name, column) => cut(name, column === 1 ? 16 : 9);
const linksOf = (nested) => Object.entries(nested).flatMap(([from, to]) => Object.entries(to).map((each) => [from, ...each]));

/** An outline and not a thick line, which would bulge where it bends sharply. */
function band(x0, y0, x1, y1, half) {
  const curve = (from, to, x) => `C${(x0 + x1) / 2} ${from} ${(x0 + x1) / 2} ${to} ${x} ${to}`;
  return `M${x0} ${y0 - half}${curve(y0 - half, y1 - half, x1)}V${y1 + half}${curve(y1 + half, y0 + half, x0)}Z`;
}

function totals(links, end) {
  const sums = new Map();
  for (const link of links) sums.set(link[end], (sums.get(link[end]) ?? 0) + link[2]);
  return new Map([...sums].sort((a, b) => b[1] - a[1]));
}

/** Stages, then the agents that they chose, then whoever answered instead. Thickness is traffic. */
export function flow({ stages, stand_ins: standIns }, agents) {
  const busiest = [...totals(linksOf(stages), 1).keys()].slice(0, MOST_AGENTS);
  const named = (agent) => (busiest.includes(agent) ? agent : "(others)");
  const routed = linksOf(stages).map(([stage, agent, number]) => [stage, named(agent), number]);
  const replaced = linksOf(standIns).map(([agent, standIn, number]) => [named(agent), standIn, number]);
  if (!routed.length) return element("p", { class: "empty" }, "No traffic in this period.");

  const sums = [totals(routed, 0), totals(routed, 1), totals(replaced, 1)];
  const gaps = GAP * Math.min(Math.max(...sums.map((column) => column.size)), MOST_AGENTS + 1);
  const scale = (HEIGHT - gaps) / routed.reduce((sum, link) => sum + link[2], 0);
  const columns = sums.map((column) => {
    let y = Math.max((HEIGHT - [...column.values()].reduce((sum, number) => sum + number * scale + GAP, -GAP)) / 2, GAP / 2);
    return new Map([...column].map(([name, number]) => {
      const node = { number, y, arrived: 0, left: 0 };
      y += number * scale + GAP;
      return [name, node];
    }));
  });

  // A stand-in's ribbon is only a tint until it is past the agents' labels.
  const starts = [COLUMNS[0] + BAR, COLUMNS[1] + BAR + LETTER * Math.max(...[...sums[1].keys()].map((name) => labelOf(name, 1).length + 3))];
  const ribbons = [routed, replaced].flatMap((links, at) => {
    const order = ([from, to]) => columns[at].get(from).y + columns[at + 1].get(to).y;
    return links.toSorted((a, b) => order(a) - order(b)).flatMap(([from, to, number]) => {
      const [source, target, width] = [columns[at].get(from), columns[at + 1].get(to), number * scale];
      const [x0, x1] = [starts[at], COLUMNS[at + 1]];
      const y0 = source.y + source.left + width / 2;
      const y1 = target.y + target.arrived + width / 2;
      source.left += width;
      target.arrived += width;
      const half = Math.max(width, 1) / 2;
      const d = band(x0, y0, x1, y1, half);
      const title = shape("title", {}, `${from} → ${to}: ${count(number)}`);
      const ribbon = shape("path", { d, class: at ? "stand-in" : "" }, title);
      return at ? [shape("path", { d: band(COLUMNS[at] + BAR, y0, x0, y0, half), class: "stand-in lead" }), ribbon] : ribbon;
    });
  });
  const nodes = columns.flatMap((column, at) => [...column].map(([name, { number, y }]) => {
    const how = at && agents.has(name) ? agents.get(name).state : null;
    const height = Math.max(number * scale, 2);
    const place = at ? { x: COLUMNS[at] + BAR + 4 } : { x: COLUMNS[at] - 4, "text-anchor": "end" };
    return shape("g", { class: how ? tone(how) : "" },
      shape("title", {}, `${name}: ${count(number)}${how ? `, ${how}` : ""}`),
      shape("rect", { x: COLUMNS[at], y, width: BAR, height, rx: 1 }),
      shape("text", { ...place, y: y + height / 2 }, shape("tspan", {}, how ? `${MARKS[tone(how)]} ` : ""), labelOf(name, at)));
  }));
  const about = routed.map(([stage, agent, number]) => `${stage} to ${agent}: ${number}`).join("; ");
  return shape("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": about }, ...ribbons, ...nodes);
}
