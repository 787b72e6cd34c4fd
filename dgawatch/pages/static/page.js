"use strict";
// A report holds many views, each as text. The address's fragment picks one.

function showView() {
  const view = document.getElementById(`view-${location.hash.slice(1)}`);
  const shown = view ?? document.getElementById("view-");
  document.getElementById("stage").innerHTML = shown.textContent;
  scrollTo(0, 0);
  dispatchEvent(new Event("renewed"));
}

addEventListener("hashchange", showView);
showView();
