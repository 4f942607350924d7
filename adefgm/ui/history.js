// One history entry for each thing that the visitor does, so that Back undoes exactly that.
// Streamlit adds an entry whenever the address is written, and one action can write it several times:
// a new estimator also resets λ, and a new page first appears without its settings.
if (!window.adefgmHistory) {
  window.adefgmHistory = true;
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
}
