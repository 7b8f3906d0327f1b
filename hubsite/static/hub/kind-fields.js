// Shows only the fields of the chosen kind of agent.
document.addEventListener("DOMContentLoaded", () => {
  const kind = document.getElementById("id_kind");
  if (!kind) return;
  const hides = JSON.parse(kind.dataset.hides);
  const update = () => {
    for (const field of Object.values(hides).flat()) {
      document.querySelector(`.form-row.field-${field}`).classList.toggle("hidden", hides[kind.value].includes(field));
    }
  };
  kind.addEventListener("change", update);
  update();
});
