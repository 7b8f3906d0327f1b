// Not a module, so that it runs before the page is first painted.
document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "auto";

document.addEventListener("click", ({ target }) => {
  if (target.id !== "theme") return;
  const { dataset } = document.documentElement;
  const dark = dataset.theme === "auto" ? matchMedia("(prefers-color-scheme: dark)").matches : dataset.theme === "dark";
  localStorage.setItem("theme", (dataset.theme = dark ? "light" : "dark"));
});

// The chat's unsent drafts are for whoever typed them.
document.addEventListener("submit", ({ target }) => target.id === "sign-out" && sessionStorage.clear());
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
