// Live updates replace a part of the page. This keeps what the reader had opened, and says when they stop arriving.
const toggled = new Map();

document.addEventListener("click", (event) => {
  const fold = event.target.closest("summary")?.parentElement;
  if (fold?.id) toggled.set(fold.id, !fold.open);
});

document.addEventListener("htmx:afterSwap", () => {
  for (const [id, open] of toggled) document.getElementById(id)?.toggleAttribute("open", open);
});

const showOffline = (shown) => () => document.getElementById("offline").toggleAttribute("hidden", !shown);
document.addEventListener("htmx:beforeOnLoad", showOffline(false));
document.addEventListener("htmx:sendError", showOffline(true));
document.addEventListener("htmx:responseError", showOffline(true));
