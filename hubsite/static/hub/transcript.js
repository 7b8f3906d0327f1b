// Copies one call of a transcript as JSON, which is fetched since each call repeats the whole history.

async function fetchCall(url) {
  const response = await fetch(url);
  if (!response.ok || response.redirected) throw new Error(response.statusText);
  return new Blob([await response.text()], { type: "text/plain" });
}

async function copy(button) {
  const status = button.parentElement.querySelector("[role=status]");
  if (!navigator.clipboard) {
    status.textContent = "The browser allows copying only over HTTPS or on localhost.";
    return;
  }
  try {
    // Safari lets only the click itself write, so the clipboard is given a promise.
    await navigator.clipboard.write([new ClipboardItem({ "text/plain": fetchCall(button.dataset.copyFrom) })]);
    status.textContent = "Copied.";
  } catch {
    status.textContent = "It could not be copied. Open it instead.";
  }
}

for (const button of document.querySelectorAll("[data-copy-from]")) {
  button.addEventListener("click", () => copy(button));
}
