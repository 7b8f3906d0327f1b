// Shows only the fields of the chosen kind of agent.
document.addEventListener("DOMContentLoaded", () => {
  const kind = document.getElementById("id_kind");
  if (!kind) return;
  const update = () => {
    for (const fieldset of document.querySelectorAll("fieldset.kind")) {
      fieldset.hidden = !fieldset.classList.contains(`kind-${kind.value}`);
    }
  };
  kind.addEventListener("change", update);
  update();
});
