// Back loads a form afresh, and a browser then lays the values that it held before over the new ones. Saving would
// take a colleague's change for one that this user undid, so these fields say autocomplete="off". While the stored
// values are still those that were typed over, nothing can be undone, and this lets the browser restore the typing.
(() => {
  const fields = [...document.querySelectorAll("[data-shows-stored]")];
  if (!fields.length) return;
  const form = fields[0].form;
  const hidden = form.querySelectorAll("input[type=hidden]:not([name=csrfmiddlewaretoken])");
  const stored = JSON.stringify([...hidden].map((input) => input.value));
  const allowRestoring = () => fields.forEach((field) => field.removeAttribute("autocomplete"));
  const hasUnsavedTyping = () => history.state?.typedOver === stored;

  if (hasUnsavedTyping()) allowRestoring();
  form.addEventListener("input", () => {
    if (hasUnsavedTyping()) return;
    history.replaceState({ typedOver: stored }, "");
    allowRestoring();
  });
  // What was saved must not come back, even if a colleague puts the stored values back as they were.
  form.addEventListener("submit", () => history.replaceState(null, ""));
})();
