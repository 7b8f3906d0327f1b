import { byId, post as send, showProblem } from "./dom.js";

const items = [...document.querySelectorAll(".item")];
let saving = Promise.resolve(); // labels go one at a time, so that a change of mind arrives last

async function post(form, extra = {}) {
  const response = await send(form, extra);
  if (response.type === "opaqueredirect") location.reload(); // the login has ended
  if (!response.ok) throw new Error(response.status === 400 ? await response.text() : response.statusText);
  return response;
}

function label(item, agent) {
  move(item, 1);
  saving = saving.then(async () => {
    try {
      const { drafts } = await (await post(item, { agent })).json();
      item.classList.add("done");
      for (const button of item.querySelectorAll("button")) button.setAttribute("aria-pressed", button.value === agent);
      byId("drafts").textContent = drafts;
      byId("replay").hidden = !drafts;
      showProblem("");
    } catch (error) {
      showProblem(`That label was not saved: ${error.message}`);
      byId("problem").scrollIntoView({ block: "nearest" });
    }
  });
}

function move(item, by) {
  items[items.indexOf(item) + by]?.focus();
}

for (const item of items) {
  item.addEventListener("submit", (event) => {
    event.preventDefault();
    label(item, event.submitter.value);
  });
  item.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const action = event.target.matches("[data-other]")
      ? { Enter: () => event.target.value && label(item, event.target.value), Escape: () => item.focus() }[event.key]
      : shortcut(item, event);
    if (action) {
      event.preventDefault();
      action();
    }
  });
}

function shortcut(item, { key, target }) {
  if (key === "j" || key === "ArrowDown") return () => move(item, 1);
  if (key === "k" || key === "ArrowUp") return () => move(item, -1);
  if (key === "o") return () => item.querySelector("[data-other]")?.focus();
  const selector = key === "Enter" && target === item ? "[data-chosen]" : `[data-key="${CSS.escape(key)}"]`;
  const button = item.querySelector(selector);
  return button && (() => button.click());
}

// A row's own box ticks all of its messages, and shows whether all, some or none are ticked.
byId("subjects")?.addEventListener("change", ({ target, currentTarget: form }) => {
  const row = target.closest(".subject");
  if (!row) return;
  const all = row.querySelector("[data-all]");
  const boxes = [...row.querySelectorAll("[name=message]")];
  if (target === all) for (const box of boxes) box.checked = all.checked;
  all.checked = boxes.every((box) => box.checked);
  all.indeterminate = !all.checked && boxes.some((box) => box.checked);
  byId("ticked").textContent = `${form.querySelectorAll("[name=message]:checked").length} ticked`;
});

let timer;
let newest = 0;
byId("try").addEventListener("input", ({ currentTarget: form }) => {
  clearTimeout(timer);
  const mine = ++newest;
  timer = setTimeout(async () => {
    const html = form.elements.text.value.trim() ? await (await post(form)).text() : "";
    if (mine === newest) byId("tried").innerHTML = html; // the server has escaped it
  }, 150);
});
items[0]?.focus({ preventScroll: true });
