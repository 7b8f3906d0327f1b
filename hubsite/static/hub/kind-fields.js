// Shows only the fields of the chosen kind of agent, and any other that has an error.
document.addEventListener("DOMContentLoaded", () => {
  const kind = document.getElementById("id_kind");
  if (!kind) return;
  const hides = JSON.parse(kind.dataset.hides);
  const update = () => {
    for (const field of Object.values(hides).flat()) {
      const row = document.querySelector(`.form-row.field-${field}`);
      row.classList.toggle("hidden", hides[kind.value].includes(field) && !row.querySelector(".errorlist"));
    }
  };
  kind.addEventListener("change", update);
  update();
});
