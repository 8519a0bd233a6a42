import { post } from "./api.js";
import { byId, count, element, fromTemplate, number, showState, syncChildren, tell, write } from "./dom.js";
import { describeSeen, mark } from "./users.js";

/** A cap that was set by hand may be far too large to draw. */
const MOST_FREE_PLACES = 40;

const ACTIONS = {
  "stop": { label: "Stop", done: "Stopped" },
  "start": { label: "Start", done: "Started" },
  "pause": { label: "Pause replay", done: "Paused replay on" },
  "resume": { label: "Resume replay", done: "Resumed replay on" },
  "fail-over": { label: "Stop this and promote a standby", done: "Promoted a standby in place of" },
};

export function showNodes(reading) {
  const { pool, status } = reading;
  syncChildren(byId("nodes"), Object.keys(pool.nodes), () => fromTemplate("node"), (card, name) => {
    const part = selector => card.querySelector(selector);
    const node = pool.nodes[name];
    const { reads = 0, writes = 0 } = status.traffic[name] ?? {};

    write(part(".name"), name);
    showState(part(".badge"), node.state);
    part(".role").dataset.role = node.state === "DOWN" ? "" : node.role ?? "";
    write(part(".role"), status.replicated ? describeRole(node) : "");
    showPlaces(card, name, reading);
    write(part(".traffic"), `Served ${count(reads, "read")}, ${count(writes, "write")}`);
    write(part(".error"), node.state === "UP" ? "" : node.lastError ?? "");
    write(part(".hint"), status.hints[name] ?? "");
    showActions(part(".actions"), name, status.actions[name] ?? []);
  });
  write(byId("fallbacks"), status.replicated ? describeFallbacks(pool.readFallbacks) : "");
}

/** Puts each node's own outcome of a fan-out on its card. A node without one is still being asked; null clears all. */
export function showFanOut(outcomes) {
  for (const card of byId("nodes").children) {
    const outcome = outcomes?.[card.dataset.key];
    const result = card.querySelector(".result");
    result.classList.toggle("problem", Boolean(outcome?.error));
    write(result, outcomes ? `Fan-out: ${!outcome ? "waiting…" : outcome.error ? "failed" : describeSeen(outcome)}` : "");
  }
  write(byId("fan-out-errors"), Object.values(outcomes ?? {}).flatMap(outcome => outcome.error ?? []).join("\n"));
}

function describeRole({ state, role, lagMillis }) {
  if (state === "DOWN") return "Gets no work";
  switch (role) {
    case "PRIMARY": return "Primary";
    case "STANDBY": return lagMillis === undefined ? "Standby, lag unknown" : `Standby, ${(lagMillis / 1000).toFixed(1)} s behind`;
    case "FORMER_PRIMARY": return "Former primary";
    default: return "Role not known yet";
  }
}

function describeFallbacks({ BEHIND, OWN_WRITE, NO_STANDBY }) {
  const reasons = [
    BEHIND && `${number(BEHIND)} because their standby was behind`,
    OWN_WRITE && `${number(OWN_WRITE)} to see their user's own write`,
    NO_STANDBY && `${number(NO_STANDBY)} for lack of a usable standby`,
  ].filter(Boolean);
  const rule = "Writes go to the primary, and reads to the standbys.";
  return reasons.length ? `${rule} Reads that went to the primary: ${reasons.join(", ")}.` : rule;
}

function showPlaces(card, name, { pool, limiter, status: { users, replicated } }) {
  const { idle, state } = pool.nodes[name];
  const { open = 0, opening = 0, cap = 0 } = limiter.nodes[name] ?? {};
  const rank = user => users.findIndex(each => each.name === user);
  const held = pool.holders.filter(each => each.node === name).sort((a, b) => rank(a.user) - rank(b.user));
  const holders = held.map(each => each.user);
  const connected = holders.length + idle;
  // Each pool with replicas keeps one connection on a node for its own questions. Only the limiter counts those.
  const watching = replicated && state !== "DOWN" ? pool.withTwin ? 2 : 1 : 0;
  // The two endpoints answer moments apart, and a login that ends in between must not be drawn twice.
  const logins = Math.max(0, Math.min(opening, open - connected - watching));
  const free = limiter.enabled ? Math.max(0, Math.min(cap - connected - logins - watching, MOST_FREE_PLACES)) : 0;
  const squares = (length, kind) => Array.from({ length }, () => element("span", `place ${kind}`));

  const places = card.querySelector(".places");
  places.replaceChildren(
    ...held.map(({ user, state }) => mark(element("span", state === "RUNNING" ? "place held" : "place held resting"), user, users)),
    ...squares(idle + watching, "idle"),
    ...squares(logins, "opening"),
    ...squares(free, "free"));
  places.ariaLabel = [...new Set(holders)]
    .map(user => `${user} holds ${holders.filter(each => each === user).length}`).join(", ") || "Nobody holds a connection";
  write(card.querySelector(".counts"), [
    `${holders.length} held`,
    idle && `${idle} idle`,
    watching && `${watching} for checks`,
    logins && `${logins} logging in`,
    limiter.enabled && `cap ${number(cap)}`,
  ].filter(Boolean).join(" · "));
}

/** Buttons are kept by position, so that the focus stays on Stop when it turns into Start. */
function showActions(parent, node, actions) {
  const create = () => Object.assign(element("button", "small"), { onclick: ({ target }) => perform(target, node) });
  syncChildren(parent, Object.keys(actions), create, (button, index) => {
    button.value = actions[index];
    write(button, ACTIONS[button.value].label);
    button.ariaLabel = `${button.textContent}: ${node}`;
  });
}

async function perform(button, node) {
  if (button.ariaDisabled) return;
  const action = button.value;
  button.ariaDisabled = "true";
  write(byId("nodes-problem"), "");
  showFanOut(null);
  try {
    const { actions } = await post(`nodes/${action}`, { node });
    tell(`${ACTIONS[action].done} ${node}.`);
    if (button.parentElement) showActions(button.parentElement, node, actions[node]);
  } catch (error) {
    write(byId("nodes-problem"), error.message);
  }
  button.ariaDisabled = null;
}
