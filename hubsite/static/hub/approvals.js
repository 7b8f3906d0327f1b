import { byId } from "./dom.js";
import { connect } from "./socket.js";

const shown = [...byId("pending").querySelectorAll("[data-approval]")].map((card) => card.dataset.approval);

// Cards never move under the pointer: a click must approve what was read.
function compare({ ids }) {
  if (String(ids) === String(shown)) return;
  if (shown.length) byId("arrived").hidden = false;
  else location.reload();
}

connect(() => "/ws/approvals/", { onMessage: compare, onOpen() {}, onClose() {} });
