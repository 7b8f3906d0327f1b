// Keeps the page's exchanges in step with the stored ones, and disturbs none that has not changed.
import { addCopyButtons } from "./chat-actions.js";
import { byId } from "./dom.js";

const CONTROLS = "a, button, input, summary, pre";

const thread = byId("thread");
const scroller = byId("scroller");
const drawn = new Map([...thread.querySelectorAll(".exchange")].map((each) => [each.dataset.exchange, each.outerHTML]));
let isAtEnd = true;

export const exchangeOf = (decision) => thread.querySelector(`[data-exchange="${decision}"]`);

export function scrollToEnd() {
  scroller.scrollTop = scroller.scrollHeight;
  isAtEnd = true;
}

export function keepingInView(change) {
  const wasAtEnd = nearEnd();
  change();
  if (wasAtEnd) scrollToEnd();
}

/** For an exchange that this page has painted itself, and which may be nothing like the stored one. */
export function markPainted(exchange) {
  drawn.delete(exchange.dataset.exchange);
}

/** What is new to this page goes last, where it is seen, even if a longer reply was begun before it. */
export function merge(stored, except) {
  keepingInView(() => {
    for (const exchange of stored.querySelectorAll(".exchange")) {
      const decision = exchange.dataset.exchange;
      const shown = exchangeOf(decision);
      if ((shown && shown === except) || drawn.get(decision) === exchange.outerHTML) continue;
      drawn.set(decision, exchange.outerHTML);
      addCopyButtons(exchange);
      if (shown) replace(shown, exchange);
      else thread.append(exchange);
    }
  });
}

/** It keeps what has been typed or unfolded in it, and the keyboard's focus. */
function replace(old, fresh) {
  const [before, after] = [old, fresh].map((exchange) => [...exchange.querySelectorAll(CONTROLS)]);
  const counterpart = (control) => {
    const isSameKind = (each) => kindOf(each) === kindOf(control);
    const position = before.filter(isSameKind).indexOf(control);
    return after.filter(isSameKind)[position];
  };
  for (const control of before) {
    const other = counterpart(control);
    if (other?.matches("input:not([type=hidden])") && !control.form.hidden) {
      other.value = control.value;
      other.form.hidden = false;
    }
    if (other?.matches("summary")) other.parentNode.open = control.parentNode.open;
  }
  const focused = before.includes(document.activeElement) ? document.activeElement : null;
  old.replaceWith(fresh);
  if (focused) (counterpart(focused) ?? byId("message")).focus({ preventScroll: true });
}

/** A form's address is part of it, so that focus never passes to the button of another approval. */
function kindOf(control) {
  const label = control.getAttribute("aria-label") ?? control.textContent;
  return [control.tagName, control.form?.getAttribute("action"), control.matches("summary") ? "" : label].join(" ");
}

function nearEnd() {
  return scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 80;
}

// A picture has no height until it has loaded.
scroller.addEventListener("scroll", () => (isAtEnd = nearEnd()));
thread.addEventListener("load", () => isAtEnd && scrollToEnd(), true);
addCopyButtons(thread);
if (drawn.size) scrollToEnd();
