// The files of the message that is being written: picked, pasted or dropped.
import { byId, element, showProblem } from "./dom.js";

const PICTURE = /^image\/(png|jpeg|gif|webp)$/;
const FRAME_BYTES = 2 ** 19;

const picker = byId("picker");
const limits = Object.fromEntries(Object.entries(picker.dataset).map(([name, value]) => [name, Number(value)]));
let attached = [];

export const hasFiles = () => attached.length > 0;

export function takeFiles() {
  const taken = attached;
  setAttached([]);
  return taken;
}

export function giveBack(files) {
  setAttached([...files, ...attached]);
}

export function upload(files, send) {
  for (const file of files) {
    send({ type: "file", name: file.name, media_type: file.type, size: file.size });
    for (let start = 0; start < file.size; start += FRAME_BYTES) send(file.slice(start, start + FRAME_BYTES));
  }
}

export function previews(files) {
  return element("ul", { class: "files" }, ...files.map((file) => element("li", {}, preview(file))));
}

function preview(file) {
  const named = element("span", { class: "file" }, element("span", {}, file.name));
  if (!PICTURE.test(file.type)) return named;
  const image = element("img", { alt: file.name });
  image.onerror = () => image.replaceWith(named);
  const reader = new FileReader();
  reader.onload = () => (image.src = reader.result);
  reader.readAsDataURL(file);
  return image;
}

function attach(files) {
  const problems = [];
  for (const file of files) {
    const problem = whyNot(file);
    if (problem) problems.push(`${file.name} was not attached: ${problem}.`);
    else setAttached([...attached, file]);
  }
  showProblem(problems.slice(0, 3).join(" "));
  byId("message").focus();
}

function whyNot(file) {
  const megabytes = (bytes) => `${bytes / 2 ** 20} MB`;
  if (attached.length >= limits.count) return `a message may have ${limits.count} files`;
  if (file.size > limits.each) return `a file may have ${megabytes(limits.each)}`;
  const total = attached.reduce((sum, each) => sum + each.size, file.size);
  return total > limits.total ? `a message's files may have ${megabytes(limits.total)} in all` : "";
}

function setAttached(files) {
  attached = files;
  byId("attached").hidden = !files.length;
  byId("attached").replaceChildren(...files.map((file) => {
    const remove = element("button", { type: "button", class: "quiet", "aria-label": `Remove ${file.name}` }, "×");
    remove.addEventListener("click", () => {
      setAttached(attached.filter((each) => each !== file));
      byId("message").focus();
    });
    return element("li", {}, preview(file), remove);
  }));
}

byId("attach").addEventListener("click", () => picker.click());
picker.addEventListener("change", () => {
  attach([...picker.files]);
  picker.value = "";
});
document.addEventListener("paste", (event) => {
  const { files, types } = event.clipboardData;
  // Word and Excel put a picture of the selection beside its text.
  if (!files.length || (types.includes("text/plain") && types.includes("text/html"))) return;
  event.preventDefault();
  attach([...files]);
});
document.addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.add("dropping");
});
document.addEventListener("dragleave", ({ relatedTarget }) => relatedTarget || document.body.classList.remove("dropping"));
document.addEventListener("drop", (event) => {
  document.body.classList.remove("dropping");
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  attach([...event.dataTransfer.files]);
});
