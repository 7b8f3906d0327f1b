// Sending a form again drops the reply to the first sending, which may be the only one to hold a secret or a sign-in.
(() => {
  let isSending = false;
  addEventListener("submit", (event) => {
    if (event.defaultPrevented || event.target.getAttribute("method") !== "post") return;
    if (isSending) event.preventDefault();
    isSending = true;
  });
  // After Back, or after Stop, nothing is on its way.
  addEventListener("pageshow", () => (isSending = false));
  window.navigation?.addEventListener("navigateerror", () => (isSending = false));
  // If the reply is quick, the second half of a double click lands on whatever the next page has in that place.
  let wasClicked = false;
  addEventListener("click", (event) => {
    if (event.detail > 1 && !wasClicked) event.preventDefault();
    wasClicked = true;
  });
})();
