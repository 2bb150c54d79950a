// Replaces the panels under #following with those of a fresh copy of the page.
"use strict";

const following = document.getElementById("following");

async function refreshPanels() {
  const request = { headers: { Accept: "text/html" }, signal: AbortSignal.timeout(20000) };
  const response = await fetch(location.href, request);
  const answer = new DOMParser().parseFromString(await response.text(), "text/html");
  // A sign-in or error page lacks it, and throws.
  const fresh = answer.getElementById("following").parentElement.querySelectorAll(":scope > #following ~ *");
  const old = document.querySelectorAll("#following ~ *");
  for (const plot of document.querySelectorAll(".plot[data-drawn]")) Plotly.purge(plot);
  following.after(...fresh);
  for (const panel of old) panel.remove();
  await drawPlots();
}

// Replacing the panels would take the keyboard's place in them, or undo a zoom.
function inUse() {
  return document.querySelector("#following ~ * :is(:focus-visible, [data-zoomed])");
}

async function followPage() {
  const warning = following.querySelector("[role=status]");
  if (inUse()) warning.textContent = "Paused while a plot is zoomed or a link has the focus.";
  else if (following.querySelector("input").checked && !document.hidden) {
    try {
      await refreshPanels();
      warning.textContent = "";
    } catch {
      warning.textContent = "These values are old: the server does not answer, or you were signed out.";
    }
  }
  setTimeout(followPage, 3000);
}

setTimeout(followPage, 3000);
