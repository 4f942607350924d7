// What a figure from network.py does in a browser. It fills its element, names as many nodes as fit at
// the current zoom, lights what is under the pointer and reports clicks. It needs only `window.Plotly`.
//
//   const view = networkView(element, ends => ...);  // two node numbers; a node is its own number twice
//   view.show(figure, ends);                         // the second argument, if any, stays marked

const NETWORK_STYLE = `
.network-view {position: relative; display: flex; flex-direction: column; overflow: hidden;
  --ink: var(--st-text-color, #31333f); --page: var(--st-background-color, #fff); color: var(--ink)}
.network-view .bar {display: flex; align-items: center; gap: 4px; font-size: 13px; line-height: 1.25}
.network-view .bar span {flex: 1; opacity: .75}
.network-view button {flex: none; min-width: 28px; height: 26px; padding: 0 6px; font: inherit; color: inherit;
  background: none; border: 1px solid #8a8f9866; border-radius: 6px; cursor: pointer}
@media (hover: hover) {.network-view:not(:hover, :focus-within) .bar span:empty ~ button {opacity: 0}}
.network-view button:hover {background: #8a8f9833}
.network-view .stage {position: relative; flex: 1; min-height: 0}
.network-view .chart, .network-view .lights {position: absolute; inset: 0}
.network-view .main-svg {background: none !important}
.network-view .infolayer text, .network-view:not(.inscribed) :is(.textpoint, .lights) text {fill: var(--ink) !important}
.network-view:not(.inscribed) :is(.textpoint, .lights) text {paint-order: stroke; stroke: var(--page);
  stroke-width: 3px; stroke-linejoin: round}
.network-view .nsewdrag {cursor: grab !important}
.network-view.pointing .nsewdrag {cursor: pointer !important}
.network-view.lit .scatterlayer .js-line {opacity: .2 !important}
.network-view.lit .scatterlayer .trace .node:not(.near) {opacity: .2 !important}
.network-view.lit:not(.inscribed) .textpoint {opacity: 0}
.network-view .lights {pointer-events: none}
.network-view .lights :is(line, circle) {stroke: var(--ink); fill: none; stroke-width: 1.6; opacity: .8}
.network-view .lights .marked {stroke-width: 3; opacity: 1}
.network-view .tip {position: absolute; pointer-events: none; padding: 4px 8px; border-radius: 6px; font-size: 13px;
  line-height: 1.35; white-space: nowrap; color: #fff; background: #30343bee}
.network-view .tip:empty {display: none}`;

const NAME_SIDES = {"top center": [0, 1], "bottom center": [0, -1], "middle right": [1, 0], "middle left": [-1, 0]};
const NO_NAME = " ";  // Plotly drops an empty text for good

function networkView(root, onOpen) {
  root.classList.add("network-view");
  root.innerHTML = `<style>${NETWORK_STYLE}</style>
    <div class="bar"><span></span>
      <button aria-label="Zoom in" title="Zoom in, or hold Ctrl and scroll">+</button>
      <button aria-label="Zoom out" title="Zoom out">−</button>
      <button title="Show the whole network">Fit</button>
      <button title="Save this view as an image">PNG</button>
      <button title="Save this view as a vector drawing, for a paper">SVG</button></div>
    <div class="stage"><div class="chart"></div><svg class="lights"></svg><div class="tip"></div></div>`;
  const [stage, chart, lights, tip] = [".stage", ".chart", ".lights", ".tip"].map(s => root.querySelector(s));
  const ruler = document.createElement("canvas").getContext("2d");
  let figure, names, links, neighbours, marked, hovered, pressed, fontSize, nodes = [], queue = Promise.resolve();
  const inTurn = work => (queue = queue.then(() => figure && root.isConnected && work()).catch(console.error));
  const axes = () => [chart._fullLayout.xaxis, chart._fullLayout.yaxis];
  const isNodes = trace => trace !== links && trace.customdata;
  const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
  const span = ([low, high]) => high - low;

  async function draw() {
    if (!stage.clientWidth || !stage.clientHeight) return;
    const first = !chart.on;
    const layout = {...structuredClone(figure.layout), width: stage.clientWidth, height: stage.clientHeight};
    layout.font = {family: getComputedStyle(root).fontFamily};
    layout.hovermode = false;
    layout.legend.font.size += layout.width > 900 ? 2 : layout.width > 480 ? 1 : 0;
    const sameNodes = chart.layout?.uirevision === layout.uirevision;
    if (sameNodes) [layout.xaxis.range, layout.yaxis.range] = axes().map(axis => [...axis.range]);
    const data = figure.data.map(trace => (trace === links ? {visible: false} : structuredClone(trace)));
    const frame = () => String(axes().map(axis => axis._length)), before = sameNodes && frame();
    if (sameNodes) fit(data);  // saves a second drawing, unless the frame turns out to have changed
    else if (!layout.meta.inscribed) data.at(-1).text = NO_NAME;
    await Plotly.react(chart, data, layout, {displayModeBar: false, scrollZoom: true, doubleClick: false, showTips: false});
    if (first) {
      chart.on("plotly_relayouting", () => lights.replaceChildren());
      chart.on("plotly_relayout", () => inTurn(refit));
    }
    frame() === before ? light() : await refit();
  }

  async function refit() {
    fit(chart.data);
    await Plotly.redraw(chart);
    light();
  }

  // Sizes the nodes for the room that they have, and names those whose names fit.
  function fit(data) {
    const [across, up] = axes(), {whole, width, inscribed} = figure.layout.meta, points = chart._fullData.at(-1);
    // The whole network's size in pixels at this zoom. A long side does not make up for a short one.
    const [wide, high] = [across, up].map((axis, at) => axis._length * span(whole[at]) / span(axis.range));
    const room = Math.min(wide, 2 * high) * Math.min(high, wide) / (width * 480);
    const scale = clamp(room ** 0.3, inscribed ? 0.75 : 0.55, inscribed ? 1.35 : 2);
    fontSize = Math.round(names.textfont.size * (inscribed ? scale : clamp(scale ** 0.6, 0.9, 1.25)));
    nodes = names.marker.size.map((size, node) => ({
      x: across._offset + across.l2p(points.x[node]), y: up._offset + up.l2p(points.y[node]), r: size * scale / 2,
    }));
    const {texts, order, lit} = names.meta;
    const sides = inscribed ? null : placeNames(order, order.filter(node => lit[node]));
    figure.data.forEach((trace, at) => {
      if (trace === names || isNodes(trace)) data[at].marker.size = trace.marker.size.map(size => size * scale);
      else if (trace.line && !trace.showlegend) data[at].line.width = trace.line.width * scale ** 0.7;
    });
    const shown = data.at(-1);
    shown.textfont.size = fontSize;
    if (sides) {
      shown.text = texts.map((text, node) => (sides.has(node) ? text : NO_NAME));
      shown.textfont.color = lit.map(isLit => `rgba(49, 51, 63, ${isLit ? 1 : 0.4})`);
      shown.textposition = texts.map((_, node) => sides.get(node)?.side ?? "top center");
    }
    hovered = null;
  }

  // The sides of a node, those that its links leave clearest first.
  function sidesFor(node) {
    const {x, y} = nodes[node];
    const crossed = ([right, above]) => neighbours[node].reduce((sum, other) => {
      const dx = nodes[other].x - x, dy = y - nodes[other].y;
      const cosine = (dx * right + dy * above) / Math.hypot(dx, dy);
      return sum + Math.max(cosine, 0) ** 4;
    }, 0);
    const sides = Object.entries(NAME_SIDES).map(([side, direction]) => [side, direction, crossed(direction)]);
    return sides.sort((one, other) => one[2] - other[2]);
  }

  // In turn, each name takes the first side where it covers no other name and none of the `obstacles`.
  function placeNames(wanted, obstacles) {
    const [across, up] = axes(), placed = new Map();
    const inView = ({x, y, w = 0, h = 0}) => x - w >= across._offset && x + w <= across._offset + across._length
      && y - h >= up._offset && y + h <= up._offset + up._length;
    const boxes = obstacles.map(node => nodes[node]).filter(inView).map(({x, y, r}) => ({x, y, w: 0.8 * r, h: 0.8 * r}));
    for (const node of wanted.filter(node => inView(nodes[node]))) {
      const text = names.meta.texts[node], {x, y, r} = nodes[node];
      ruler.font = `${text.startsWith("<b>") ? "bold " : ""}${fontSize}px ${chart._fullLayout.font.family}`;
      const w = ruler.measureText(text.replace(/<\/?b>/g, "").replace(/&.+?;/g, "&")).width / 2 + 1.5, h = 0.55 * fontSize;
      for (const [side, [right, above]] of sidesFor(node)) {
        const gap = r / 0.8 + 1;  // as Plotly sets text beside a marker
        const box = {x: x + right * (gap + w - 1.5), y: y - above * (gap + fontSize / 2) - 0.1 * fontSize, w, h, side};
        const covers = other => Math.abs(other.x - box.x) < other.w + w && Math.abs(other.y - box.y) < other.h + h;
        if (inView(box) && !boxes.some(covers)) {
          boxes.push(box);
          placed.set(node, box);
          break;
        }
      }
    }
    return placed;
  }

  // The node under the pointer, or else the nearest link or node within reach.
  function find(event) {
    const box = stage.getBoundingClientRect(), x = event.clientX - box.x, y = event.clientY - box.y;
    if (!nodes.length || y > axes()[1]._offset + axes()[1]._length) return null;
    let best = null, least = event.pointerType === "touch" ? 18 : 8;
    const offer = (gap, ends, about) => gap < least && ([least, best] = [gap, {ends, about, x, y}]);
    nodes.forEach((node, number) => {
      const gap = Math.hypot(node.x - x, node.y - y) - node.r;
      offer(gap <= 0.5 && names.meta.lit[number] ? gap - 9 : gap, [number, number], names.meta.about[number]);
    });
    links.customdata?.forEach((ends, number) => {
      const [a, b] = ends.map(end => nodes[end]), dx = b.x - a.x, dy = b.y - a.y;
      const along = clamp(((x - a.x) * dx + (y - a.y) * dy) / (dx * dx + dy * dy), 0, 1);
      const gap = Math.hypot(a.x + along * dx - x, a.y + along * dy - y);
      offer(links.meta.lit[number] ? gap : gap + 2, ends, links.hovertext[number]);
    });
    return best;
  }

  function light() {
    const parts = [], add = (tag, attributes, content = "") =>
      parts.push(`<${tag} ${Object.entries(attributes).map(([k, v]) => `${k}="${v}"`).join(" ")}>${content}</${tag}>`);
    const outline = (ends, kind) => {
      const [a, b] = ends.map(end => nodes[end]), length = Math.hypot(b.x - a.x, b.y - a.y);
      if (a === b) return add("circle", {cx: a.x, cy: a.y, r: a.r + 2, class: kind});
      const [dx, dy] = [(b.x - a.x) / length, (b.y - a.y) / length];
      add("line", {x1: a.x + dx * a.r, y1: a.y + dy * a.r, x2: b.x - dx * b.r, y2: b.y - dy * b.r, class: kind});
    };
    const [one, other] = hovered?.ends ?? [], isNode = hovered && one === other;
    const lit = isNode ? (links.customdata ?? []).filter(ends => ends.includes(one)) : [];
    const near = [...new Set([one, ...lit.flat()])];
    lit.forEach(ends => outline(ends, ""));
    for (const ends of [hovered?.ends, marked]) if (ends?.every(end => nodes[end])) outline(ends, "marked");
    if (isNode && !figure.layout.meta.inscribed) {
      for (const [node, {x, y}] of placeNames(near, near)) {
        const style = {x, y: y + 0.35 * fontSize, "text-anchor": "middle", "font-size": fontSize};
        add("text", style, names.meta.texts[node].replace(/<\/?b>/g, ""));
      }
    }
    for (const trace of chart.querySelectorAll(".scatterlayer .trace")) {
      const source = figure.data[trace.__data__[0].trace.index];
      if (!isNodes(source)) continue;
      for (const point of trace.querySelectorAll(".point")) {
        point.classList.add("node");
        point.classList.toggle("near", near.includes(source.customdata[point.__data__.i]));
      }
    }
    lights.setAttribute("width", stage.clientWidth);
    lights.setAttribute("height", axes()[1]._offset + axes()[1]._length);
    lights.innerHTML = parts.join("");  // network.py has escaped every name
    tip.innerHTML = hovered?.about ?? "";
    root.classList.toggle("lit", Boolean(isNode));
    root.classList.toggle("pointing", Boolean(hovered));
  }

  function hover(found) {
    const changed = String(found?.ends) !== String(hovered?.ends);
    hovered = found;
    if (changed) light();
    if (!found) return;
    tip.style.left = `${clamp(found.x + 16, 0, stage.clientWidth - tip.offsetWidth)}px`;
    tip.style.top = `${clamp(found.y + 20, 0, stage.clientHeight - tip.offsetHeight)}px`;
  }

  const showRanges = ranges => Plotly.relayout(chart, {"xaxis.range": [...ranges[0]], "yaxis.range": [...ranges[1]]});
  // About what is open, if that is in view, so that it stays there. Otherwise about the middle.
  const zoom = factor => showRanges(axes().map(({range: [low, high]}, at) => {
    const places = chart._fullData.at(-1)["xy"[at]], open = marked && (places[marked[0]] + places[marked[1]]) / 2;
    const pivot = marked && low < open && open < high ? open : (low + high) / 2;
    return [low, high].map(end => pivot + (end - pivot) / factor);
  }));
  const actions = [
    () => zoom(1.6),
    () => zoom(1 / 1.6),
    () => showRanges(figure.layout.meta.whole),
    ...["png", "svg"].map(format => () => {  // an image cannot use the page's web font
      const {width, height} = chart.layout, layout = {...chart.layout, font: {family: "sans-serif"}};
      const scale = format === "png" ? 3 : 1;
      return Plotly.downloadImage({data: chart.data, layout}, {filename: "network", format, width, height, scale});
    }),
  ];
  root.querySelectorAll("button").forEach((button, at) => (button.onclick = () => inTurn(actions[at])));

  stage.addEventListener("pointermove", event => event.pointerType !== "touch" && hover(event.buttons ? null : find(event)));
  stage.addEventListener("pointerleave", () => hover(null));
  stage.addEventListener("pointerdown", press => {
    pressed = press;
    // While a button is down, Plotly covers the whole page, so the release does not reach the stage.
    addEventListener("pointerup", release => {
      if (press !== pressed || press.button || Math.hypot(release.x - press.x, release.y - press.y) > 6) return;
      const found = find(press);
      if (found && onOpen) onOpen((marked = found.ends));
      if (press.pointerType === "touch") onOpen ? light() : hover(found);
    }, {once: true});
  }, true);
  stage.addEventListener("pointercancel", () => (pressed = null));
  // The wheel, and a finger on the whole network, scroll the page as they do elsewhere.
  stage.addEventListener("wheel", event => event.ctrlKey || event.metaKey || event.stopPropagation(), true);
  stage.addEventListener("touchstart", event => {
    if (span(axes()[0].range) > 0.95 * span(figure.layout.meta.whole[0])) event.stopPropagation();
  }, true);
  const observer = new ResizeObserver(() => {
    if (!root.isConnected) return observer.disconnect(), chart.on && Plotly.purge(chart);
    inTurn(() => (chart.layout?.width !== stage.clientWidth || chart.layout?.height !== stage.clientHeight) && draw());
  });
  observer.observe(stage);

  return {
    show(next, opened = null, caption = "") {
      root.querySelector(".bar span").textContent = caption;
      return (queue = queue.then(() => {
        marked = opened;
        if (next === figure) return nodes.length && light();
        figure = next;
        names = figure.data.at(-1);
        links = figure.data.find(trace => trace.name === "links" && trace.meta);
        neighbours = names.meta.texts.map(() => []);
        links.customdata?.forEach(([a, b], at) => links.meta.lit[at] && (neighbours[a].push(b), neighbours[b].push(a)));
        root.classList.toggle("inscribed", figure.layout.meta.inscribed);
        return draw();
      }).catch(error => {
        console.error(error);
        stage.role = "alert";
        stage.textContent = `The picture could not be drawn (${error.message}). Reload the page. ` +
          "If that does not help, install the versions of Streamlit and Plotly that adefgm requires.";
      }));
    },
  };
}
