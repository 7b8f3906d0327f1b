import { byId, element } from "./dom.js";
import { connect } from "./socket.js";

const composer = byId("composer");
const input = byId("message");
const scroller = byId("scroller");
const maxChars = Number(composer.dataset.maxChars);

let conversation = composer.dataset.conversation;
let connected = false;
let stale = false; // whether the conversation may have changed since it was drawn
let reloads = 0;
let turn = null; // the exchange that is under way

const handlers = {
  admitted({ conversation: id, title }) {
    turn.admitted = true;
    byId("welcome")?.remove();
    if (conversation) return;
    conversation = id;
    const href = `?c=${encodeURIComponent(id)}`;
    history.replaceState(null, "", href);
    byId("conversations").prepend(element("li", {}, element("a", { href, "aria-current": "page" }, title)));
  },
  reply({ html }) {
    // The server has rendered and sanitised this.
    keepingInView(() => (turn.reply.innerHTML = html));
  },
  done(frame) {
    handlers.reply(frame);
    finish();
  },
  changed(frame) {
    if (frame.conversation === conversation) reloadThread();
  },
  error({ message }) {
    fail(message);
  },
};

const send = connect("/ws/chat/", {
  onMessage: (frame) => handlers[frame.type](frame),
  onOpen() {
    setConnected(true);
    if (stale) reloadThread();
  },
  onClose() {
    setConnected(false);
    stale = true;
    if (turn) fail("The connection was lost.");
  },
});

function submit() {
  const text = input.value;
  if (turn || !connected || !text.trim()) return;
  const length = [...text].length;
  if (length > maxChars) {
    return showProblem(`This message has ${length.toLocaleString()} characters, and the limit is ${maxChars.toLocaleString()}.`);
  }
  const reply = element("div", { class: "reply", "aria-busy": "true" });
  const exchange = element("article", { class: "exchange" }, element("p", { class: "message" }, text), reply);
  turn = { text, exchange, reply, admitted: false };
  byId("thread").append(exchange);
  scroller.scrollTop = scroller.scrollHeight;
  showProblem("");
  setInput("");
  updateButtons();
  send({ type: "send", message: text, conversation });
}

/** A message that the hub never took goes back into the box, so that nothing typed is lost. */
function fail(message) {
  if (turn?.admitted) {
    keepingInView(() => turn.reply.append(element("p", { class: "notice bad" }, message)));
  } else {
    turn?.exchange.remove();
    if (turn) setInput([turn.text, input.value].filter(Boolean).join("\n"));
    showProblem(message);
  }
  finish();
}

function finish() {
  turn?.reply.removeAttribute("aria-busy");
  turn = null;
  updateButtons();
  if (stale && connected) reloadThread();
}

/** Takes up what happened without this page: an approval that was decided, or a reply during a lost connection. */
async function reloadThread() {
  stale = true;
  if (turn || !conversation) return;
  const mine = ++reloads;
  const page = new DOMParser().parseFromString(await (await fetch(location.href)).text(), "text/html");
  const thread = page.getElementById("thread");
  if (turn || !thread || mine !== reloads) return;
  stale = false;
  keepingInView(() => byId("thread").replaceChildren(...thread.childNodes));
}

function keepingInView(change) {
  const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 80;
  change();
  if (atEnd) scroller.scrollTop = scroller.scrollHeight;
}

function setConnected(value) {
  connected = value;
  byId("connection").textContent = connected ? "" : "Reconnecting…";
  updateButtons();
}

function updateButtons() {
  byId("send").disabled = !connected;
  byId("send").hidden = Boolean(turn);
  byId("stop").hidden = !turn;
}

function showProblem(message) {
  byId("problem").textContent = message;
  byId("problem").hidden = !message;
}

function setInput(text) {
  input.value = text;
  fitInput();
  input.focus();
}

function fitInput() {
  input.style.height = "auto";
  input.style.height = `${input.scrollHeight}px`;
}

composer.addEventListener("submit", (event) => {
  event.preventDefault();
  submit();
});
input.addEventListener("input", fitInput);
input.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && !event.shiftKey && !event.isComposing) {
    event.preventDefault();
    submit();
  }
});
byId("stop").addEventListener("click", () => {
  send({ type: "stop" });
  input.focus();
});
byId("thread").addEventListener("click", ({ target }) => {
  const thumb = target.closest(".thumbs button");
  if (!thumb || !connected) return;
  const pressed = thumb.getAttribute("aria-pressed") === "false";
  for (const each of thumb.parentNode.children) each.setAttribute("aria-pressed", pressed && each === thumb);
  send({ type: "thumb", decision: thumb.parentNode.dataset.decision, good: pressed ? thumb.dataset.good === "true" : null });
});
byId("thread").addEventListener("submit", async (event) => {
  event.preventDefault();
  const token = composer.elements.csrfmiddlewaretoken.value;
  const body = new URLSearchParams({ verdict: event.submitter.value, csrfmiddlewaretoken: token });
  for (const button of event.target.elements) button.disabled = true;
  const response = await fetch(event.target.action, { method: "POST", body, headers: { Accept: "text/plain" }, redirect: "manual" });
  if (response.status === 409) showProblem(await response.text());
  reloadThread();
});
byId("show-history").addEventListener("click", ({ currentTarget: button }) => {
  button.setAttribute("aria-expanded", button.getAttribute("aria-expanded") === "false");
});
for (const button of document.querySelectorAll("[data-prompt]")) {
  button.addEventListener("click", () => {
    setInput(button.dataset.prompt);
    submit();
  });
}
scroller.scrollTop = scroller.scrollHeight;
