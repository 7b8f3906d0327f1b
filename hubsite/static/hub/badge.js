// The count beside "Approvals" in the navigation.
import { byId } from "./dom.js";
import { connect } from "./socket.js";

function show({ count }) {
  byId("approvals-badge").hidden = !count;
  byId("approvals-count").textContent = count;
}

// It is on every page, and a reload could lose what was typed into a form.
connect(() => "/ws/approvals/", { onMessage: show, onOpen() {}, onClose() {}, onSignedOut: () => show({ count: 0 }) });
