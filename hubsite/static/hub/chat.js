import { addCopyButtons, showCommented, wireActions } from "./chat-actions.js";
import { giveBack, hasFiles, previews, takeFiles, upload } from "./chat-files.js";
import { addToHistory } from "./chat-history.js";
import { announceProgress } from "./chat-progress.js";
import { exchangeOf, keepingInView, markPainted, merge, scrollToEnd } from "./chat-thread.js";
import { byId, element, showProblem } from "./dom.js";
import { connect } from "./socket.js";

const POLL_MS = 2000;
const DOUBLE_CLICK_MS = 500;

const composer = byId("composer");
const input = byId("message");
const maxChars = Number(composer.dataset.maxChars);

let conversation = composer.dataset.conversation;
let connected = false;
let limited = false;
let reloads = 0;
let poll;
let turn = null; // the exchange that this page's socket is painting

/** One that is being answered, perhaps on another worker. */
const openExchange = () => byId("thread").querySelector("[data-open]");

const handlers = {
  admitted({ conversation: id, decision, title }) {
    turn.admitted = true;
    turn.exchange.dataset.exchange = decision;
    byId("welcome")?.remove();
    if (conversation) return;
    sessionStorage.removeItem("draft ");
    conversation = id;
    fitInput();
    const href = `?c=${encodeURIComponent(id)}`;
    history.replaceState(null, "", href);
    byId("title").textContent = title;
    byId("bar").hidden = false;
    document.title = `${title} · Agent Hub`;
    const link = element("a", { href, "aria-current": "page" }, title);
    addToHistory(element("li", {}, link, element("time", { datetime: new Date().toISOString() })));
  },
  watching({ decision, message }) {
    if (turn) fail("Another reply was still being written.");
    const exchange = exchangeOf(decision) ?? addExchange(element("p", { class: "message" }, message));
    exchange.removeAttribute("data-open");
    exchange.dataset.exchange = decision;
    begin({ exchange, admitted: true });
  },
  reply({ html }) {
    // The server has rendered and sanitised this.
    keepingInView(() => (turn.reply.innerHTML = html));
    announceProgress(turn.reply.querySelector(".progress")?.textContent ?? "");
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
    if (conversation && !composer.hidden) send({ type: "watch", conversation });
    reloadThread();
  },
  onClose() {
    setConnected(false);
    if (turn) fail("The connection was lost.");
  },
});

const canSend = () => connected && !limited && !turn && !openExchange();

function submit() {
  const text = input.value;
  if (!canSend() || !(text.trim() || hasFiles())) return;
  const length = [...text].length;
  if (length > maxChars) {
    return showProblem(`This message has ${length.toLocaleString()} characters, and the limit is ${maxChars.toLocaleString()}.`);
  }
  const files = takeFiles();
  const shown = [files.length && previews(files), text.trim() && element("p", { class: "message" }, text)];
  setInput("");
  begin({ exchange: addExchange(...shown.filter(Boolean)), text, files });
  upload(files, send);
  send({ type: "send", message: text, conversation, agent: byId("agent").value });
}

/** The hub answers that decision's message again, with the agent that is chosen now, if one is. */
function retry(earlier, decision) {
  if (!canSend()) return;
  const shown = [...earlier.querySelectorAll(":scope > :is(.files, .message)")].map((each) => each.cloneNode(true));
  begin({ exchange: addExchange(...shown), isRetry: true });
  send({ type: "retry", decision, conversation, agent: byId("agent").value });
}

function addExchange(...message) {
  const exchange = element("article", { class: "exchange" }, ...message, element("div", { class: "reply" }));
  byId("thread").append(exchange);
  scrollToEnd();
  return exchange;
}

function begin(started) {
  turn = { text: "", files: [], admitted: false, reply: started.exchange.querySelector(".reply"), ...started };
  turn.reply.setAttribute("aria-busy", "true");
  showProblem("");
  // Stop takes the place of Send, where the second half of a double click would land on it.
  byId("stop").disabled = true;
  setTimeout(() => (byId("stop").disabled = false), DOUBLE_CLICK_MS);
  updateButtons();
}

/** A message that the hub never took goes back into the box, so that nothing typed is lost. */
function fail(message) {
  if (turn?.admitted) {
    keepingInView(() => turn.reply.append(element("p", { class: "notice bad" }, message)));
  } else {
    if (turn) {
      turn.exchange.remove();
      setInput([turn.text, input.value].filter(Boolean).join("\n"));
      giveBack(turn.files);
    }
    showProblem(message);
  }
  finish();
}

function finish() {
  const ended = turn;
  turn = null;
  announceProgress("");
  if (ended) {
    ended.reply.removeAttribute("aria-busy");
    markPainted(ended.exchange);
  }
  updateButtons();
  if (connected && (ended?.isRetry || ended?.isStale || ended?.files.length)) reloadThread();
}

/** Takes up what happened without this page: an approval that was decided, or a reply that it did not see. */
async function reloadThread() {
  if (!conversation) return;
  if (turn) turn.isStale = true;
  const mine = ++reloads;
  const html = await fetch(location.href).then((response) => response.text()).catch(() => "");
  if (mine !== reloads) return;
  const page = new DOMParser().parseFromString(html, "text/html");
  // Until its message is admitted, this page cannot tell which of the stored exchanges is its own.
  if (page.getElementById("thread") && (!turn || turn.admitted)) {
    merge(page.getElementById("thread"), turn?.exchange);
    if (page.querySelector(".exchange")) byId("title").textContent = page.getElementById("title").textContent;
  }
  updateButtons();
  clearTimeout(poll);
  if (openExchange()) poll = setTimeout(reloadThread, POLL_MS);
}

function setConnected(value) {
  connected = value;
  byId("connection").textContent = connected ? "" : "Reconnecting…";
  updateButtons();
}

function updateButtons() {
  byId("send").disabled = !connected || limited;
  const isBusy = Boolean(turn || openExchange());
  byId("send").hidden = isBusy;
  byId("stop").hidden = !isBusy;
  byId("rename").disabled = byId("delete").disabled = isBusy;
  for (const button of document.querySelectorAll("[data-retry], [data-prompt]")) button.disabled = !canSend();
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
  send({ type: "stop", decision: openExchange()?.dataset.exchange });
  input.focus();
});
wireActions({ conversation: () => conversation, send, retry, reload: reloadThread });
for (const button of document.querySelectorAll("[data-prompt]")) {
  button.addEventListener("click", () => {
    setInput(button.dataset.prompt);
    submit();
  });
}
if (sessionStorage.getItem("viewer") !== composer.dataset.viewer) sessionStorage.clear();
sessionStorage.setItem("viewer", composer.dataset.viewer);
input.value ||= sessionStorage.getItem(`draft ${conversation}`) ?? "";
fitInput();
updateButtons();
