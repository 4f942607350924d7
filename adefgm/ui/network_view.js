// Puts `networkView` (plots/network.js) in a Streamlit page. Streamlit calls this with each new `data`.

const LEAST_HEIGHT = 400;
const PLOTLY_PATIENCE = 45000;

export default async function ({parentElement, data, setTriggerValue}) {
  let root = parentElement.querySelector(".network-view");
  if (!root) {
    root = parentElement.appendChild(document.createElement("div"));
    root.open = (...ends) => ends.every(end => root.data.names.includes(end)) && root.report("opened", ends);
    root.view = networkView(root, data.names.length && (ends => root.open(...ends.map(end => root.data.names[end]))));
  }
  const before = root.data, viewBefore = root.figure?.layout.uirevision;
  Object.assign(root, {data, report: setTriggerValue});
  if (data.figure !== before?.figure) root.figure = JSON.parse(data.figure);

  const resize = () => {
    if (!root.isConnected) return removeEventListener("resize", resize);
    let height = Math.max(root.figure.layout.height, Math.min(0.72 * root.clientWidth, 0.75 * innerHeight));
    if (data.fill) {
      const top = root.getBoundingClientRect().top + root.closest("[data-testid=stMain]").scrollTop;
      const room = innerWidth <= 640 ? innerHeight - 120 : innerHeight - top - 8;
      height = Math.max(LEAST_HEIGHT, Math.min(room, 1.2 * root.clientWidth + 140));
      document.body.style.setProperty("--picture-height", `${height}px`);
    }
    root.style.height = `${height}px`;
  };
  resize();
  if (!before) addEventListener("resize", resize);
  if (before && data.opened && String(data.opened) !== String(before.opened)) {
    // Find zooms the picture, which is then the thing to see. On a phone the details lie below it.
    const zoomed = root.figure.layout.uirevision !== viewBefore && root.figure.layout.meta.focused;
    (zoomed ? root : document.querySelector(".st-key-side"))?.scrollIntoView({block: "nearest", behavior: "smooth"});
  }

  Object.assign(root, {role: "figure", ariaLabel: data.alt, ariaBusy: true});
  const giveUp = Date.now() + PLOTLY_PATIENCE;  // the blank chart in shell.py loads Plotly
  while (!window.Plotly && Date.now() < giveUp) await new Promise(resolve => setTimeout(resolve, 30));
  resize();
  await root.view.show(root.figure, root.data.opened?.map(end => root.data.names.indexOf(end)), root.data.caption);
  root.ariaBusy = false;
}
