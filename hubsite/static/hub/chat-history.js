// The list of conversations, with its search and its dates, and the title of the open one.
import { byId, showProblem } from "./dom.js";

const list = byId("conversations");
const search = byId("search");
let requests = 0;
let typing;

/** With `skip`, the next page is added. Without, the list begins again. Returns whether the hub answered. */
export async function loadHistory(skip = 0) {
  const mine = ++requests;
  const query = new URLSearchParams({ q: search.value, skip, c: new URLSearchParams(location.search).get("c") ?? "" });
  const html = await fetch(`${list.dataset.url}?${query}`).then((response) => (response.ok ? response.text() : null)).catch(() => null);
  if (html === null) return false;
  const page = document.createElement("template");
  page.innerHTML = html;
  if (mine !== requests) return true;
  showTitle(page.content.querySelector("[data-title]")?.dataset.title);
  const first = page.content.querySelector("a");
  if (skip) list.lastElementChild.replaceWith(page.content);
  else list.replaceChildren(page.content);
  if (skip) first?.focus();
  showLocalDates();
  return true;
}

async function loadAsAsked(skip) {
  if (!(await loadHistory(skip))) showProblem("The conversations could not be loaded.");
}

function showLocalDates() {
  const now = new Date();
  for (const time of list.querySelectorAll("time")) {
    const date = new Date(time.dateTime);
    let format = { month: "short", day: "numeric" };
    if (date.getFullYear() !== now.getFullYear()) format = { ...format, year: "numeric" };
    if (date.toDateString() === now.toDateString()) format = { timeStyle: "short" };
    time.textContent = date.toLocaleString([], format);
  }
}

function showTitle(title) {
  byId("title").textContent = title || "Conversation";
  document.title = `${title || "Chat"} · Agent Hub`;
}

search.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(loadAsAsked, 200);
});
list.addEventListener("click", ({ target }) => target.dataset.skip && loadAsAsked(Number(target.dataset.skip)));
byId("show-history").addEventListener("click", ({ currentTarget: button }) => {
  button.setAttribute("aria-expanded", button.getAttribute("aria-expanded") === "false");
});
// Other tabs may have changed it meanwhile.
document.addEventListener("visibilitychange", () => {
  if (!document.hidden && !list.contains(document.activeElement)) loadHistory();
});
showLocalDates();
