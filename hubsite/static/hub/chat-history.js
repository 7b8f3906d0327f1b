// The list of conversations: its search, its dates, and more of it.
import { byId, showProblem } from "./dom.js";

const list = byId("conversations");
const search = byId("search");
let requests = 0;
let typing;

/** With `skip`, the next page is added. Without, the list begins again. */
async function load(skip = 0) {
  const mine = ++requests;
  const query = new URLSearchParams({ q: search.value, skip, c: new URLSearchParams(location.search).get("c") ?? "" });
  const response = await fetch(`${list.dataset.url}?${query}`).catch(() => null);
  if (!response?.ok) return showProblem("The conversations could not be loaded.");
  const page = document.createElement("template");
  page.innerHTML = await response.text();
  if (mine !== requests) return;
  const first = page.content.querySelector("a");
  if (skip) list.lastElementChild.replaceWith(page.content);
  else list.replaceChildren(page.content);
  if (skip) first?.focus();
  showLocalDates();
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

/** For a conversation that has just begun. */
export function addToHistory(item) {
  list.prepend(item);
  showLocalDates();
}

search.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(load, 200);
});
list.addEventListener("click", ({ target }) => target.dataset.skip && load(Number(target.dataset.skip)));
byId("show-history").addEventListener("click", ({ currentTarget: button }) => {
  button.setAttribute("aria-expanded", button.getAttribute("aria-expanded") === "false");
});
showLocalDates();
