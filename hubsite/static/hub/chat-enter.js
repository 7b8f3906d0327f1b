// Not a module, so that it listens before the message box can be typed in. The chat's other scripts may come later.
document.addEventListener("keydown", (event) => {
  const box = event.target;
  if (box.id !== "message" || event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  box.dataset.entered = box.value;
  box.dispatchEvent(new Event("entered"));
});
