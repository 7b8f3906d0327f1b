// A second click would drop the reply that signs the browser in, and find the link spent.
const form = document.getElementById("use-link");
form.addEventListener("submit", () => {
  form.querySelector("button").disabled = true;
});
