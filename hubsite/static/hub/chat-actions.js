// The buttons inside replies and beside the conversation's title.
import { byId, element, post, showProblem } from "./dom.js";

export function addCopyButtons(root) {
  for (const block of root.querySelectorAll(".markdown pre")) {
    block.tabIndex = 0;
    block.before(element("button", { class: "quiet copy-code", type: "button", "data-copy": block.textContent }, "Copy"));
  }
}

async function copy(button) {
  try {
    await navigator.clipboard.writeText(button.dataset.copy);
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  } catch {
    showProblem("The browser allows copying only over HTTPS or on localhost.");
  }
}

export function wireActions({ conversation, send, retry, reload }) {
  byId("thread").addEventListener("click", ({ target }) => {
    const button = target.closest("button");
    if (!button) return;
    if ("copy" in button.dataset) copy(button);
    if ("retry" in button.dataset) retry(button.closest(".exchange"), button.parentNode.dataset.decision);
    if ("good" in button.dataset) {
      const pressed = button.getAttribute("aria-pressed") === "false";
      const good = pressed ? button.dataset.good === "true" : null;
      if (!send({ type: "thumb", decision: button.parentNode.dataset.decision, good })) return;
      for (const each of button.parentNode.querySelectorAll("[data-good]")) each.setAttribute("aria-pressed", pressed && each === button);
      offerComment(button.closest(".reply").querySelector(".comment"), pressed);
    }
  });

  byId("thread").addEventListener("submit", async (event) => {
    event.preventDefault();
    if (event.target.matches(".comment")) return sendComment(event.target, send);
    const buttons = [...event.target.elements];
    for (const button of buttons) button.disabled = true;
    byId("message").focus(); // now, and not once a slow tool has run
    const response = await post(byId("composer"), { verdict: event.submitter.value, reason: event.target.elements.reason?.value ?? "" }, event.target.action).catch(() => ({}));
    if (response.type === "opaqueredirect") showProblem("");
    else showProblem(response.status === 409 ? await response.text() : "That may not have gone through. Please try again.");
    for (const button of buttons) button.disabled = false;
    reload();
  });

  for (const name of ["rename", "delete"]) {
    byId(name).addEventListener("click", () => {
      const dialog = byId(`${name}-dialog`);
      const { elements } = dialog.querySelector("form");
      elements.c.value = conversation();
      if (elements.title) elements.title.value = byId("title").textContent;
      if (name === "delete") showWaiting();
      dialog.showModal();
    });
  }
}

/** A comment belongs to its thumb, and goes when that changes. */
function offerComment(form, isOffered) {
  if (!form) return;
  form.hidden = !isOffered;
  form.elements.comment.value = form.querySelector("[role=status]").textContent = "";
  form.scrollIntoView({ block: "nearest" });
}

function sendComment(form, send) {
  const good = form.parentNode.querySelector("[data-good][aria-pressed=true]").dataset.good === "true";
  const isSent = send({ type: "thumb", decision: form.dataset.decision, good, comment: form.elements.comment.value });
  form.querySelector("[role=status]").textContent = isSent ? "" : "Not saved: the connection was lost.";
}

export function showCommented({ decision, problem }) {
  const status = byId("thread").querySelector(`.comment[data-decision="${decision}"] [role=status]`);
  if (status) status.textContent = problem ? `Not saved: ${problem}` : "Saved. Thank you.";
}

/** Deleting a conversation withdraws what waits in it. */
function showWaiting() {
  const cards = [...byId("thread").querySelectorAll(".approval:has(.decide)")];
  const waiting = new Map(cards.map((card) => [card.dataset.approval, card]));
  byId("delete-waiting").hidden = !waiting.size;
  byId("delete-waiting").querySelector("ul").replaceChildren(...[...waiting.values()].map((card) => {
    const values = [...card.querySelectorAll(".arguments tr")].map((row) => [...row.cells].map((cell) => cell.textContent).join(": "));
    return element("li", {}, element("code", {}, card.querySelector("code").textContent), ` ${values.join(", ").slice(0, 200)}`);
  }));
}
