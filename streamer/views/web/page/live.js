// The dashboard: asks for a picture, draws it, rests, and asks again.

const STATE_NOTICES = {
  waiting: () => "Waiting for this stream's first result.",
  warming: () => "Warming up: there is no model yet, so the forecast is the last sample.",
  idle: ({ silence }) => `No samples have come for ${duration(Math.round(silence))}.`,
  ended: () => "The publisher has ended this stream.",
  adapting: () => "Something new is happening. A simple forecast stands in until the models catch up.",
  degraded: () => "A member has failed, and is left out of the blend while it restarts.",
};

const look = { topic: new URLSearchParams(location.hash.slice(1)).get("topic"), channel: 0 };
const panels = new Panels(zoomTo);
const whatIf = new WhatIf(post);
let view = null; // the last that was drawn
let wake = () => {};
let changes = 0;

async function post(path, body) {
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  try {
    const response = await fetch(path, request);
    return response.ok ? await response.json() : null;
  } catch {
    return null;
  }
}

function change(wishes) {
  Object.assign(look, wishes);
  $("pause").textContent = look.pause ? "Resume" : "Pause";
  $("pause").setAttribute("aria-pressed", Boolean(look.pause));
  changes += 1;
  wake();
}

function zoomTo(range) {
  if (!range) return change({ times: null, samples: null });
  change({ times: range.map(view.clock.seconds), pause: look.pause ?? crypto.randomUUID() });
}

function zoomBy(factor) {
  if (!panels.range) return;
  if (look.pause) return zoomTo(zoomed(panels.range, factor));
  const [from, to] = panels.range.map(view.clock.seconds);
  const shown = Math.min(look.samples ?? Infinity, (to - from) / view.picture.dt + 1);
  change({ samples: Math.max(16, Math.round(factor * shown)) });
}

function pick(topic) {
  history.replaceState(null, "", `#${new URLSearchParams({ topic })}`);
  change({ topic, channel: 0, samples: null, times: null, pause: null });
}

function showStreams(streams, isLinked, chosen) {
  const topics = streams.map(({ topic }) => topic);
  fill($("streams"), topics, () =>
    topics.map((topic) => {
      const button = element("button", shorten(printable(topic), 28));
      button.append(element("small"));
      return Object.assign(button, { title: printable(topic), onclick: () => pick(topic) });
    }),
  );
  streams.forEach(({ topic, state }, k) => {
    const button = $("streams").children[k];
    button.setAttribute("aria-pressed", topic === chosen);
    button.className = (isLinked && TONES[state]) || "";
    setText(button.lastChild, isLinked ? state : "offline");
  });
}

function show({ link, notice, streams, no_control, picture }) {
  const isLinked = link === "connected";
  const state = isLinked ? picture?.state : link;
  showStreams(streams, isLinked, picture?.topic);
  notify(notice || STATE_NOTICES[state]?.(picture) || "", TONES[state]);
  $("main").classList.toggle("stale", !isLinked || state === "idle");
  if (!picture?.stretch) return void ($("main").hidden = true);
  document.title = `${printable(picture.topic)} · Streamer`;
  look.topic ??= picture.topic; // so that a new stream does not take the page over
  if (picture.rate) look.samples ??= Math.round(Math.max(15 * picture.horizon, 300, 2 * picture.rate));
  const { stretch, ahead, channels: [channel], rate, lag } = picture;
  Object.assign($("ahead"), { min: 1, max: picture.horizon, value: ahead });
  const facts = [
    look.pause && isLinked ? ["Status", "paused"] : ["Status", state, TONES[state]],
    ["Samples a second", !isLinked || rate == null ? "–" : rate < 100 ? number(rate, 2) : count(number(rate))],
    ["Lag in the daemon", lag == null ? "–" : duration(Number(number(lag, 2)))],
    ["Sample", count(picture.seq)],
  ];
  const noWeights = no_control || "Asking the daemon…";
  view = { picture, stretch, clock: Clock.guess(picture.t), channel, ahead, facts, noWeights };
  panels.draw(view);
  whatIf.update(view, isLinked ? no_control : "The daemon is not connected.");
}

async function run() {
  for (;;) {
    const [asked, points] = [changes, Math.min(3000, Math.max(600, 1.5 * innerWidth)) | 0];
    const reply = document.hidden ? undefined : await post("picture", { ...look, points });
    if (asked !== changes) continue;
    const began = performance.now();
    if (reply === null) {
      notify("Disconnected: streamer dashboard has stopped. This page goes on when it is back.", "bad");
      $("main").classList.add("stale");
    } else if (reply) {
      try {
        show(reply);
      } catch (error) {
        reportError(error);
      }
    }
    await new Promise((resolve) => setTimeout(resolve)); // uPlot has painted by then
    const rest = reply && !look.pause ? Math.max(80, 3 * (performance.now() - began)) : 1000;
    if (asked === changes) await new Promise((resolve) => setTimeout((wake = resolve), rest));
  }
}

startTheme(() => (view && !$("main").hidden && panels.draw(view), wake()));
$("pause").hidden = false;
$("pause").onclick = () => change({ pause: look.pause ? null : crypto.randomUUID(), times: null });
$("channel").onchange = () => change({ channel: $("channel").selectedIndex });
$("ahead").oninput = () => change({ ahead: $("ahead").valueAsNumber });
$("zoom-in").onclick = () => zoomBy(0.5);
$("zoom-out").onclick = () => zoomBy(2);
$("zoom-reset").onclick = () => zoomTo(null);
document.onvisibilitychange = () => wake();
run();
