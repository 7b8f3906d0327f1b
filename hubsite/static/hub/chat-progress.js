import { byId } from "./dom.js";

const PAUSE_MS = 3000;

let newest = "";
let pause = null;

/** A screen reader passes over a reply that is busy, so it hears of progress here, with a pause after each line. */
export function announceProgress(text) {
  newest = text;
  if (text && pause) return;
  const announcer = byId("announcer");
  if (announcer.textContent === text) return;
  announcer.textContent = text;
  clearTimeout(pause);
  pause = text ? setTimeout(endPause, PAUSE_MS) : null;
}

function endPause() {
  pause = null;
  announceProgress(newest);
}
