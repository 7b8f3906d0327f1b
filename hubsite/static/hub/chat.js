import { addCopyButtons, showCommented, wireActions } from "./chat-actions.js";
import { byId, element, showProblem } from "./dom.js";
import { connect } from "./socket.js";

const composer = byId("composer");
const input = byId("message");
const scroller = byId("scroller");
const maxChars = Number(composer.dataset.maxChars);

let conversation = composer.dataset.conversation;
let connected = false;
let limited = false;
let stale = true; // whether the conversation may have changed since it was drawn
let reloads = 0;
let drawn = byId("thread").innerHTML; // so that a reload which finds nothing new disturbs nothing
let turn = null; // the exchange that is under way

const handlers = {
  admitted({ conversation: id, title }) {
    turn.admitted = true;
    byId("welcome")?.remove();
    if (conversation) return;
    conversation = id;
    const href = `?c=${encodeURIComponent(id)}`;
    history.replaceState(null, "", href);
    byId("title").textContent = title;
    byId("bar").hidden = false;
    document.title = `${title} · Agent Hub`;
    byId("conversations").prepend(element("li", {}, element("a", { href, "aria-current": "page" }, title)));
  },
  reply({ html }) {
    // The server has rendered and sanitised this.
    keepingInView(() => (turn.reply.innerHTML = html));
  },
  done(frame) {
    handlers.reply(frame);
    addCopyButtons(turn.reply);
    finish();
  },
  commented: showCommented,
  changed(frame) {
    if (frame.conversation === conversation) reloadThread();
  },
  error({ message, code, retry_after: seconds }) {
    fail(message);
    if (code === "rate_limited") countDown(seconds);
  },
};

const send = connect(() => "/ws/chat/", {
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

/** With `retried`, the hub answers that decision's message again, and `text` is only for show. */
function submit(text = input.value, retried = null) {
  if (turn || !connected || limited || !text.trim()) return;
  const length = [...text].length;
  if (length > maxChars) {
    return showProblem(`This message has ${length.toLocaleString()} characters, and the limit is ${maxChars.toLocaleString()}.`);
  }
  const reply = element("div", { class: "reply", "aria-busy": "true" });
  const exchange = element("article", { class: "exchange" }, element("p", { class: "message" }, text), reply);
  drawn = null;
  turn = { text: retried ? "" : text, exchange, reply, admitted: false };
  if (retried) stale = true;
  byId("thread").append(exchange);
  scroller.scrollTop = scroller.scrollHeight;
  showProblem("");
  if (!retried) setInput("");
  updateButtons();
  if (retried) send({ type: "retry", decision: retried, conversation });
  else send({ type: "send", message: text, conversation, agent: byId("agent").value });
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
  if (turn) return;
  if (!conversation) return void (stale = false);
  const mine = ++reloads;
  const page = new DOMParser().parseFromString(await fetch(location.href).then((response) => response.text(), () => ""), "text/html");
  const thread = page.getElementById("thread");
  if (turn || !thread || mine !== reloads) return;
  stale = false;
  const version = thread.innerHTML;
  if (version === drawn) return;
  drawn = version;
  addCopyButtons(thread);
  keepingInView(() => byId("thread").replaceChildren(...thread.childNodes));
  for (const id of ["conversations", "title"]) byId(id).replaceChildren(...page.getElementById(id).childNodes);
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
  byId("send").disabled = !connected || limited;
  byId("send").hidden = Boolean(turn);
  byId("stop").hidden = !turn;
  byId("rename").disabled = byId("delete").disabled = Boolean(turn); // it is stored with its first reply
}

function countDown(seconds) {
  const until = Date.now() + seconds * 1000;
  (function tick() {
    const left = Math.ceil((until - Date.now()) / 1000);
    limited = left > 0;
    showProblem(limited ? `Too many requests. You can send again in ${left} s.` : "");
    updateButtons();
    if (limited) setTimeout(tick, 500);
  })();
}

function setInput(text) {
  input.value = text;
  fitInput();
  input.focus();
}

function fitInput() {
  sessionStorage.setItem(`draft ${conversation}`, input.value);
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
wireActions({ conversation: () => conversation, send, retry: submit, reload: reloadThread });
for (const button of document.querySelectorAll("[data-prompt]")) {
  button.addEventListener("click", () => {
    setInput(button.dataset.prompt);
    submit();
  });
}
input.value ||= sessionStorage.getItem(`draft ${conversation}`) ?? "";
fitInput();
addCopyButtons(byId("thread"));
scroller.scrollTop = scroller.scrollHeight;
