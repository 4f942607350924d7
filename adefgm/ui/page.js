// What every page needs from the browser and Streamlit does not give.
if (!window.adefgmPage) {
  window.adefgmPage = true;

  // One history entry for each thing that the visitor does, so that Back undoes exactly that.
  // Streamlit adds an entry whenever the address is written, and one action can write it several times:
  // a new estimator also resets λ, and a new page first appears without its settings.
  const push = history.pushState.bind(history);
  let acted = false;
  for (const action of ["pointerup", "click", "keydown", "input"]) {
    addEventListener(action, () => (acted = true), true);
  }
  addEventListener("popstate", () => (acted = false));
  history.pushState = (...entry) => {
    acted ? push(...entry) : history.replaceState(...entry);
    acted = false;
  };

  addEventListener("keydown", ({key, target}) => {
    if (key !== "Enter") return;
    // A typed date is sent only when its calendar closes.
    if (target.matches("[data-testid=stDateInput] [role=spinbutton]")) {
      target.dispatchEvent(new KeyboardEvent("keydown", {key: "Escape", bubbles: true}));
    }
    // A table's buttons are painted on a canvas, and hear only the mouse. The picture opens the row's link.
    const row = target.closest(".st-key-edges canvas")?.querySelector("td[aria-selected=true]")?.parentElement;
    const cell = column => row.querySelector(`[aria-colindex="${column}"]`)?.textContent;
    if (row) document.querySelector(".st-key-network .network-view")?.open(cell(2), cell(3));
  }, true);

  // A swipe over a chart scrolls the page, where Plotly would zoom. A tap still shows the values.
  addEventListener("touchstart", event => {
    if (event.target.closest("[data-testid=stPlotlyChart] .draglayer")) event.stopPropagation();
  }, true);

  addEventListener("click", ({target}) => {
    if (target.closest(".more-below")) document.querySelector(".st-key-sure").scrollIntoView({behavior: "smooth"});
  });
}
