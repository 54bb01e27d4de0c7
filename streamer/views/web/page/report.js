// The report: the same panels, over pictures that are stored in the page.

async function unpack() {
  const bytes = Uint8Array.from(atob($("data").content.textContent), (c) => c.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function list(node, pairs) {
  node.append(...pairs.flatMap(([name, value]) => [element("dt", name), element("dd", printable(value))]));
}

function report(picture) {
  const clock = new Clock(picture.clock);
  const labels = Object.keys(picture.stretches);
  const panels = new Panels((chosen) => draw(chosen));
  const facts = [
    ["Rows", count(picture.rows)],
    ["Between samples", duration(picture.dt)],
    ["Forecasts scored", count(picture.scored)],
    ["Events", count(picture.event_count)],
  ];
  let range = null;

  function draw(chosen = range) {
    const stretch = picture.stretches[labels[$("stretch").selectedIndex]];
    const [first, last] = [stretch.signal.t[0], stretch.signal.t.at(-1)].map(clock.place);
    range = chosen && [Math.max(first, chosen[0]), Math.min(last, chosen[1])];
    const channel = Math.max(0, $("channel").selectedIndex);
    const ahead = picture.steps[$("ahead").valueAsNumber];
    panels.draw({ picture, stretch, clock, channel, ahead, range, facts, noWeights: "There are none." });
  }

  document.title = `${printable(picture.name)} · Streamer report`;
  $("source").textContent = `Replay of ${printable(picture.name)}`;
  $("stretch-tool").hidden = labels.length < 2;
  $("about").hidden = false;
  fillOptions($("stretch"), labels, 0);
  Object.assign($("ahead"), { max: picture.steps.length - 1, value: picture.steps.length - 1 });
  list($("settings"), picture.settings);
  list($("reading"), picture.reading);
  notify(picture.notices.map(printable).join(" "), "warn");
  $("channel").onchange = $("ahead").oninput = () => draw();
  $("stretch").onchange = $("zoom-reset").onclick = () => draw(null);
  $("zoom-in").onclick = () => draw(zoomed(panels.range, 0.5));
  $("zoom-out").onclick = () => draw(zoomed(panels.range, 2));
  startTheme(() => draw());
  draw();
  return panels;
}

let panels = null;
unpack().then((picture) => (panels = report(picture)));
