const SIGNED_OUT = 4401;

function reloadIfRefused({ type, status }) {
  if (type === "opaqueredirect" || status === 403) location.reload();
}

/**
 * A websocket that reconnects by itself. Returns a function that sends one message, a Blob or JSON, if it can.
 * When the login ends it reloads the page, unless it is given `onSignedOut`.
 */
export function connect(path, { onMessage, onOpen, onClose, onSignedOut }) {
  let socket;
  let failures = 0;

  function open() {
    socket = new WebSocket(`${location.origin.replace(/^http/, "ws")}${path()}`);
    socket.onopen = () => {
      failures = 0;
      onOpen();
    };
    socket.onmessage = (event) => onMessage(JSON.parse(event.data));
    socket.onclose = (event) => {
      if (event.code === SIGNED_OUT) return onSignedOut ? onSignedOut() : location.reload();
      onClose();
      // A refused handshake gives no reason, so ask the page itself whether the login has ended.
      if (failures && !onSignedOut) fetch(location.pathname, { redirect: "manual" }).then(reloadIfRefused, () => {});
      setTimeout(open, Math.min(500 * 2 ** failures++, 5000));
    };
  }

  open();
  return (message) => {
    const isOpen = socket.readyState === WebSocket.OPEN;
    if (isOpen) socket.send(message instanceof Blob ? message : JSON.stringify(message));
    return isOpen;
  };
}
