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
