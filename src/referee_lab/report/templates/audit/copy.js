// Copies the text beside a button. Where the browser forbids that, the text is selected.
for (const button of document.querySelectorAll(".to-copy button")) {
  button.onclick = async () => {
    const code = button.previousElementSibling;
    getSelection().selectAllChildren(code);
    const isCopied = await navigator.clipboard?.writeText(code.textContent).then(() => true, () => false);
    button.textContent = isCopied ? "Copied" : "Selected";
  };
}
