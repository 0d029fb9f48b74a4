// Shows a frame at the window's size. A click anywhere, or Escape, closes it.
addEventListener("click", (event) => {
  const frame = event.target.closest(".frame")?.querySelector("img");
  if (!frame) return;
  const dialog = Object.assign(document.createElement("dialog"), { id: "enlarged", ariaLabel: frame.alt });
  dialog.append(frame.cloneNode(), Object.assign(document.createElement("button"), { textContent: "Close" }));
  dialog.onclick = () => dialog.close();
  dialog.onclose = () => dialog.remove();
  document.body.append(dialog);
  dialog.showModal();
});
