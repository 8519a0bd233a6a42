import { get, health, NO_ANSWER } from "./api.js";
import { historyChart } from "./chart.js";
import { byId, clock, number, showState, tell, write } from "./dom.js";
import { describeProgress, showLimits, showWork } from "./forms.js";
import { showFanOut, showNodes } from "./nodes.js";
import { showUsers } from "./users.js";

const chart = historyChart(byId("chart"));
let last;
let lastContact = new Date();
let lost = false;

async function refresh() {
  let reading;
  try {
    const [{ pools }, limiter, status] = await Promise.all(["actuator/exclusivepool?blockers=false", "actuator/realtimepool", "status"].map(get));
    // A pool that is shutting down leaves the endpoint before the server stops answering.
    reading = pools.default && { pool: together(pools), limiter, status };
  } catch {
    // Told below.
  }
  showContact(Boolean(reading));
  chart.add(reading?.pool);
  if (reading) show(reading);
}

/** The default pool, with the connections and waiters of its twin for `hold: until-close` while that is open. */
function together({ default: pool, "until-close": twin }) {
  if (!twin) return pool;
  const add = (sum, more) => ["active", "idle", "waiting"].forEach(key => sum[key] = (sum[key] ?? 0) + more[key]);
  add(pool, twin);
  for (const part of ["users", "nodes"]) {
    Object.entries(twin[part]).forEach(([name, counts]) => add(pool[part][name] ??= {}, counts));
  }
  return { ...pool, withTwin: true, holders: [...pool.holders, ...twin.holders], queues: [...pool.queues, ...twin.queues] };
}

function show(reading) {
  const { pool, status } = reading;
  if (last && last.started !== status.started) {
    tell("The application has restarted.");
    showFanOut(null);
    chart.clear();
  } else if (last) {
    tellOfBurst(last.queries, status.queries);
  }
  last = status;

  write(byId("about"), status.replicated
    ? "PostgreSQL with two standbys, and tenants under row-level security"
    : "Three H2 shards, with a schema for each tenant");
  ["active", "idle", "waiting"].forEach(id => write(byId(id), number(pool[id])));
  [showNodes, showUsers, showWork, showLimits].forEach(part => part(reading));
}

function tellOfBurst(before, now) {
  if (now.lastError && now.lastError !== before.lastError) tell(`A query failed: ${now.lastError}`, "problem");
  if (now.pending === 0 && JSON.stringify(now) !== JSON.stringify(before)) {
    tell(`The burst has ended after ${(now.millis / 1000).toFixed(1)} s: ${describeProgress(now)}.`);
  }
}

function showContact(answered) {
  if (answered) {
    lastContact = new Date();
    for (const problem of document.querySelectorAll(".problem[role=alert]")) {
      if (problem.textContent !== NO_ANSWER) continue;
      write(problem, "");
      tell("An earlier request got no answer, and may not have been carried out.", "problem");
    }
  }
  if (answered && lost) showState(byId("health"), "UNKNOWN", "Connecting");
  if (!answered) showState(byId("health"), "DOWN", "No contact");
  lost = !answered;
  document.body.classList.toggle("lost", lost);
  write(byId("lost"), lost ? `No contact with the application since ${clock(lastContact)}. The figures are from then. Still trying.` : "");
}

/** Asking for health also makes the pool check its nodes, so a stopped one shows without any work. */
async function checkHealth() {
  const state = await health().catch(() => "UNKNOWN");
  if (!lost) showState(byId("health"), state);
}

function repeat(step, pause) {
  step().finally(() => setTimeout(repeat, pause, step, pause));
}

// Stop turns into Start at once, so the second half of a double click, or a key that is held down, would undo it.
addEventListener("click", event => {
  if (event.detail > 1 && event.target.closest("button")) {
    event.preventDefault();
    event.stopPropagation();
  }
}, true);
addEventListener("keydown", event => {
  if (event.repeat && event.key === "Enter") event.preventDefault();
});

repeat(refresh, 400);
repeat(checkHealth, 1500);
