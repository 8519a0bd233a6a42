// Names and errors reach the page through textContent and attributes only, so they stay text.
import { historyChart } from "./chart.js";

const COLOURS = ["#2f6fde", "#c9660a", "#13906f", "#8a4fd3", "#c23b7c", "#0e7f9c"];
const DEFAULT_USER_COLOUR = "#6b7686";

const byId = id => document.getElementById(id);
const work = byId("work");
const caps = byId("caps");
const addReading = historyChart(byId("chart"));
const rows = new Map();
let users = [];
let failures;
let shownCaps;

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function coloured(item, user) {
  const index = users.indexOf(user);
  item.style.setProperty("--user", index < 0 ? DEFAULT_USER_COLOUR : COLOURS[index % COLOURS.length]);
  return item;
}

function showState(badge, state, text = state) {
  badge.dataset.state = state;
  badge.textContent = text;
}

function tell(text, className) {
  const event = element("li", text, className);
  event.prepend(element("time", new Date().toLocaleTimeString([], { hourCycle: "h23" })));
  byId("events").prepend(event);
  byId("events").children[30]?.remove();
}

async function request(path, options) {
  const response = await fetch(path, options);
  const body = await response.json();
  if (!response.ok) throw new Error(body.error ?? `HTTP ${response.status}`);
  return body;
}

/** Posts a command, and tells what `describe` makes of the answer or why it was refused. */
async function command(path, options, describe) {
  try {
    tell(describe(await request(path, { method: "POST", ...options })));
  } catch (error) {
    tell(error.message, "bad");
  }
}

function nodeRow(name) {
  if (!rows.has(name)) {
    const row = byId("node").content.firstElementChild.cloneNode(true);
    row.querySelector(".name").textContent = name;
    row.querySelector("button").onclick = ({ target: { value: action } }) => command(
      `nodes/${action}`,
      { body: new URLSearchParams({ node: name }) },
      () => `${action === "stop" ? "Stopped" : "Started"} ${name}.`);
    byId("nodes").append(row);
    rows.set(name, row);
  }
  return rows.get(name);
}

function showNodes(pool, limiter, running) {
  const nodes = Object.entries(limiter.nodes);
  // One scale for all bars, with room on the right for the cap's label.
  const scale = 1.1 * Math.max(1, ...nodes.map(([, node]) => Math.max(node.open, limiter.enabled ? node.cap : node.peak)));
  const percent = count => `${100 * count / scale}%`;

  for (const [name, node] of nodes) {
    const row = nodeRow(name);
    const part = selector => row.querySelector(selector);
    const { state = "UNKNOWN", lastError = "" } = pool.nodes[name] ?? {};
    const shares = Object.entries(node.users).filter(([, share]) => share.open > 0).map(([user, share]) => {
      const label = `${user} ${share.open}${limiter.enabled ? ` of ${share.cap}` : ""}`;
      const segment = coloured(element("div", label, "share"), user);
      segment.title = label;
      segment.style.width = percent(share.open);
      return segment;
    });

    showState(part(".badge"), state);
    part(".counts").textContent = `${node.open} open · peak ${node.peak} · ${node.waiting} waiting`;
    part(".shares").replaceChildren(...shares);
    part(".bar").ariaLabel = shares.map(segment => segment.title).join(", ") || "No connections";
    Object.assign(part(".cap"), { hidden: !limiter.enabled, textContent: `cap ${node.cap}` }).style.left = percent(node.cap);
    Object.assign(part(".error"), { hidden: state === "UP" || !lastError, textContent: lastError });
    Object.assign(part("button"), {
      hidden: !(name in running),
      value: running[name] ? "stop" : "start",
      textContent: running[name] ? "Stop" : "Start",
    });
  }
}

/** Fills the form only when the caps have changed, so that a refresh does not undo typing. */
function showCaps({ enabled, maxPoolSizePerWorker, maxPoolSizePerUserPerWorker }) {
  const current = String([enabled, maxPoolSizePerWorker, maxPoolSizePerUserPerWorker]);
  if (current !== shownCaps) {
    shownCaps = current;
    caps.elements.enabled.checked = enabled;
    caps.elements.maxPoolSizePerWorker.value = maxPoolSizePerWorker;
    caps.elements.maxPoolSizePerUserPerWorker.value = maxPoolSizePerUserPerWorker;
  }
}

async function refresh() {
  const [{ pools: { default: pool } }, limiter, status] = await Promise.all(
    ["actuator/exclusivepool", "actuator/realtimepool", "status"].map(path => request(path)));
  if (users.length === 0) {
    users = status.users;
    work.elements.user.append(...users.map(user => new Option(user, user)));
  }
  const everyone = new Set([...users, ...Object.keys(pool.users)]);
  byId("legend").replaceChildren(...[...everyone].map(user => coloured(element("li", user), user)));
  const { succeeded, failed, lastError } = status.queries;
  const figures = { active: pool.active, idle: pool.idle, waiting: pool.waiting, succeeded, failed };
  Object.entries(figures).forEach(([id, value]) => byId(id).textContent = value.toLocaleString());
  byId("sizes").textContent = `${pool.current} connections · minimum ${pool.minimum} · maximum ${pool.maximum}`;
  if (failed > failures) tell(`${failed - failures} failed: ${lastError}`, "bad");
  failures = failed;
  showNodes(pool, limiter, status.running);
  showCaps(limiter);
  addReading(pool);
}

/** Asking for health also makes the pool check its nodes, so a stopped one shows without any work. */
async function checkHealth() {
  const { status } = await (await fetch("actuator/health")).json();
  showState(byId("health"), status);
}

async function repeat(step, pause) {
  try {
    await step();
  } catch (error) {
    showState(byId("health"), "DOWN", `No answer: ${error.message}`);
  }
  setTimeout(repeat, pause, step, pause);
}

work.onsubmit = event => {
  event.preventDefault();
  const body = new URLSearchParams(new FormData(work));
  const user = body.get("user");
  if (!user) body.delete("user");
  if (event.submitter.id === "burst") {
    command("burst", { body }, ({ started }) => `Started ${started} queries for ${user || "everyone"}.`);
  } else {
    command("fan-out", { body }, ({ orders, nodes }) =>
      `A fan-out as ${user || users[0]} counted ${orders} orders on ${Object.keys(nodes).length} nodes.`);
  }
};

caps.onsubmit = event => {
  event.preventDefault();
  const change = { ...Object.fromEntries(new FormData(caps)), enabled: caps.elements.enabled.checked };
  command(
    "actuator/realtimepool",
    { headers: { "Content-Type": "application/json" }, body: JSON.stringify(change) },
    now => now.enabled
      ? `The caps are ${now.maxPoolSizePerWorker} for a node and ${now.maxPoolSizePerUserPerWorker} for a user.`
      : "The caps are off.");
};

repeat(refresh, 400);
repeat(checkHealth, 1500);
