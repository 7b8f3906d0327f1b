import { byId } from "./dom.js";

const POLL_MS = 700;
const progress = byId("progress");

/** Keeps the progress bar up to date, and shows the report once the rehearsal has ended. */
async function follow() {
  const response = await fetch(progress.dataset.url, { redirect: "manual" }).catch(() => null);
  const isAway = !response || response.status >= 500;
  if (!isAway && response.status !== 200) return location.reload();
  const html = isAway ? "" : await response.text().catch(() => "");
  if (html) progress.innerHTML = html;
  else progress.querySelector("p").textContent = "The hub is not answering. Trying again.";
  setTimeout(follow, POLL_MS);
}

setTimeout(follow, POLL_MS);
