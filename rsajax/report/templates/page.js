// Small comforts on every page: buttons that copy, and closed tables that open for a link and for print.
"use strict";
(() => {
  for (const button of document.querySelectorAll("[data-copies]")) {
    const words = button.textContent, source = document.getElementById(button.dataset.copies);
    button.hidden = false;
    button.onclick = async () => {
      getSelection().selectAllChildren(source); // so that the keyboard can copy it where a page may not
      const copying = navigator.clipboard?.writeText(source.innerText) ?? Promise.reject();
      button.textContent = await copying.then(() => "Copied", () => "Selected: now copy it");
      setTimeout(() => (button.textContent = words), 3000);
    };
  }

  const reveal = () => document.querySelector("details:target")?.setAttribute("open", "");
  for (const event of ["load", "hashchange"]) addEventListener(event, reveal);

  let closed = [];
  addEventListener("beforeprint", () => (closed = [...document.querySelectorAll("details:not([open])")]).forEach((table) => (table.open = true)));
  addEventListener("afterprint", () => closed.forEach((table) => (table.open = false)));
})();
