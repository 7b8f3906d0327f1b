import { addCopyButtons, showCommented, wireActions } from "./chat-actions.js";
import { giveBack, hasFiles, previews, takeFiles, upload } from "./chat-files.js";
import { loadHistory } from "./chat-history.js";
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
let isStored = Boolean(byId("thread").querySelector(".exchange"));
let connected = false;
let hasConnected = false;
let limited = false;
let reloads = 0;
let poll;
let turn = null; // the exchange that this page's socket is painting

/** One that is being answered, perhaps on another worker. */
const openExchange = () => byId("thread").querySelector("[data-open]");

const handlers = {
  admitted({ conversation: id, decision }) {
    turn.admitted = true;
    turn.exchange.dataset.exchange = decision;
    byId("welcome")?.remove();
    if (!conversation) setConversation(id);
  },
  watching({ decision, message }) {
    if (turn) fail("Another reply was still being written.");
    const exchange = exchangeOf(decision) ?? addExchange(element("p", { class: "message" }, message));
    exchange.removeAttribute("data-open");
    exchange.dataset.exchange = decision;
    begin({ exchange, admitted: true });
  },
  reply({ html, stored }) {
    if (stored && !turn.isListed) {
      isStored = turn.isListed = true;
      loadHistory();
    }
    // The server has rendered and sanitised this.
    keepingInView(() => (turn.reply.innerHTML = html));
    announceProgress(turn.reply.querySelector(".progress")?.textContent ?? "");
  },
  done(frame) {
    turn.isListed = false; // its end moves the conversation up again, and may take its title away
    handlers.reply(frame);
    addCopyButtons(turn.reply);
    finish();
  },
  commented: showCommented,
  changed(frame) {
    if (frame.conversation === conversation) reloadThread();
    loadHistory();
  },
  error({ message, code, retry_after: seconds }) {
    fail(message);
    if (code === "rate_limited") countDown(seconds);
    if (code === "conversation_deleted") leaveDeletedConversation();
  },
};

const send = connect(() => "/ws/chat/", {
  onMessage: (frame) => handlers[frame.type](frame),
  onOpen() {
    setConnected(true);
    // Enter may have been pressed while the page was loading.
    if (!hasConnected && input.dataset.entered === input.value) submit();
    hasConnected = true;
    if (conversation && !composer.hidden && !turn) send({ type: "watch", conversation });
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
  setInput("");
  sendMessage(text, takeFiles());
}

function sendMessage(text, files = []) {
  const shown = [files.length && previews(files), text.trim() && element("p", { class: "message" }, text)];
  begin({ exchange: addExchange(...shown.filter(Boolean)), text, files });
  upload(files, send);
  send({ type: "send", message: text, conversation, stored: isStored, agent: byId("agent").value });
}

/** What has been typed stays in the box. */
function setConversation(id) {
  sessionStorage.removeItem(`draft ${conversation}`);
  conversation = id;
  fitInput();
  history.replaceState(null, "", id ? `?c=${encodeURIComponent(id)}` : location.pathname);
  byId("bar").hidden = !id;
}

function leaveDeletedConversation() {
  if (composer.hidden) return location.replace(location.pathname);
  isStored = false;
  setConversation("");
  byId("thread").replaceChildren();
  for (const link of document.querySelectorAll(".paging")) link.remove();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  showProblem("This conversation has been deleted. Your next message begins a new one.");
  updateButtons();
  loadHistory();
}

/** The hub answers that decision's message again, with the agent that is chosen now, if one is. */
function retry(earlier, decision) {
  if (!canSend()) return;
  const shown = [...earlier.querySelectorAll(":scope > :is(.files, .message)")].map((each) => each.cloneNode(true));
  begin({ exchange: addExchange(...shown), isRetry: true });
  send({ type: "retry", decision, conversation, stored: isStored, agent: byId("agent").value });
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
  const wasStored = isStored;
  const html = await fetch(location.href).then((response) => response.text()).catch(() => "");
  if (mine !== reloads || !conversation) return;
  const page = new DOMParser().parseFromString(html, "text/html");
  // Until its message is admitted, this page cannot tell which of the stored exchanges is its own.
  if (page.getElementById("thread") && (!turn || turn.admitted)) {
    const hasExchanges = Boolean(page.querySelector(".exchange"));
    if (wasStored && !hasExchanges && !turn) return leaveDeletedConversation();
    if (hasExchanges && !isStored) loadHistory();
    isStored ||= hasExchanges;
    merge(page.getElementById("thread"), turn?.exchange);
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
input.addEventListener("entered", submit);
byId("stop").addEventListener("click", () => {
  send({ type: "stop", decision: openExchange()?.dataset.exchange });
  input.focus();
});
wireActions({ conversation: () => conversation, send, retry, reload: reloadThread });
for (const button of document.querySelectorAll("[data-prompt]")) {
  button.addEventListener("click", () => {
    sendMessage(button.dataset.prompt);
    input.focus();
  });
}
if (sessionStorage.getItem("viewer") !== composer.dataset.viewer) sessionStorage.clear();
sessionStorage.setItem("viewer", composer.dataset.viewer);
input.value ||= sessionStorage.getItem(`draft ${conversation}`) ?? "";
fitInput();
updateButtons();
