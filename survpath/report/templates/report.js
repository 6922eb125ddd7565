"use strict";

function download(blob, name) {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

async function saveFigure(figure, format) {
  const svg = figure.querySelector("svg");
  const text = new XMLSerializer().serializeToString(svg);
  if (format === "svg") return download(new Blob([text], { type: "image/svg+xml" }), `${figure.id}.svg`);
  const image = Object.assign(new Image(), { src: `data:image/svg+xml,${encodeURIComponent(text)}` });
  await image.decode();
  const scale = Math.min(4, 8000 / Math.max(image.width, image.height));
  const canvas = Object.assign(document.createElement("canvas"), {
    width: image.width * scale,
    height: image.height * scale,
  });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  canvas.toBlob((blob) => download(blob, `${figure.id}.png`));
}

for (const button of document.querySelectorAll("button.save")) {
  button.addEventListener("click", () => saveFigure(button.closest("figure"), button.dataset.format));
}

for (const explorer of document.querySelectorAll(".explorer")) {
  const figure = document.getElementById(explorer.dataset.figure);
  const select = explorer.querySelector("select");
  const marks = (start) => figure.querySelectorAll(`[aria-label^="${start} "]`);
  const names = (mark) => mark.getAttribute("aria-label").split(" ").filter((_, i) => i % 2);

  const show = (name) => {
    select.value = name;
    for (const facts of explorer.querySelectorAll("dl")) facts.hidden = facts.dataset.node !== name;
    const { path, colour, line, band } = explorer.querySelector("dl:not([hidden])").dataset;
    const set = (tag, attributes) => attributes.forEach((pair) => explorer.querySelector(tag).setAttribute(...pair));
    set("polyline", [["points", line], ["stroke", colour]]);
    set("polygon", [["points", band], ["fill", colour]]);
    const steps = path.split(" ");
    for (const node of marks("Node")) node.classList.toggle("picked", name !== "root" && names(node)[0] === name);
    for (const link of marks("From")) {
      const [source, target] = names(link);
      link.classList.toggle("faded", name !== "root" && source !== name && !steps.includes(target));
    }
  };

  for (const node of marks("Node")) node.addEventListener("click", () => show(names(node)[0]));
  select.addEventListener("change", () => show(select.value));
  show(select.value);
}
