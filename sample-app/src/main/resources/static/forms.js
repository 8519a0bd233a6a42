import { post } from "./api.js";
import { byId, number, syncChildren, tell, write } from "./dom.js";
import { showFanOut } from "./nodes.js";

const work = byId("work");
const limits = byId("limits");

const ELSEWHERE = "Each borrows, reads, then waits on another service.";
const KINDS = {
  "reads": { name: "reads" },
  "writes": { name: "writes" },
  "while-used": { name: "requests that hold while used", note: `${ELSEWHERE} Meanwhile its connection serves others.` },
  "until-close": { name: "requests that hold until close", note: `${ELSEWHERE} It keeps its connection, as on HikariCP.` },
  "invoices": { name: "reads of invoices", note: "The invoices have no policy, so the server would show every tenant's." },
};

work.elements.kind.onchange = () => write(byId("kind-note"), KINDS[work.elements.kind.value].note ?? "");

/** Checks the numbers that the pressed button uses, and runs `send`. What is wrong is said in the form, which keeps what was typed. */
function onSubmit(form, send) {
  const problem = form.querySelector(".problem");
  form.onsubmit = async event => {
    event.preventDefault();
    const inputs = [...form.querySelectorAll("[type=number]")];
    const wrong = inputs.filter(input => input.name !== event.submitter?.dataset.ignores && !input.validity.valid);
    inputs.forEach(input => input.ariaInvalid = wrong.includes(input));
    write(problem, wrong.map(({ previousElementSibling: label, min, max }) =>
      `${label.textContent}: enter a whole number from ${min} to ${max}.`).join(" "));
    if (wrong.length) return wrong[0].focus();
    try {
      await send(Object.fromEntries(inputs.map(input => [input.name, input.valueAsNumber])), event.submitter);
    } catch (error) {
      write(problem, error.message);
    }
  };
}

async function burst(fields) {
  const { started } = await post("burst", fields);
  showFanOut(null);
  tell(`Started ${number(started)} ${KINDS[fields.kind].name} for ${fields.user || "everyone"}.`);
}

/** One at a time: a browser has few connections to a server, and slow fan-outs would leave none for the readings. */
async function fanOut({ user, millis }, button) {
  if (button.ariaDisabled) return;
  button.ariaDisabled = "true";
  showFanOut({});
  try {
    const answer = await post("fan-out", { user, millis });
    const outcomes = Object.values(answer.nodes);
    const answered = outcomes.filter(outcome => !outcome.error).length;
    showFanOut(answer.nodes);
    tell(`A fan-out as ${answer.user} read ${answered} of ${outcomes.length} nodes.`, answered < outcomes.length ? "problem" : "");
  } catch (error) {
    showFanOut(null);
    throw error;
  } finally {
    button.ariaDisabled = null;
  }
}

onSubmit(work, (numbers, button) => {
  const fields = { user: work.elements.user.value, kind: work.elements.kind.value, ...numbers };
  return button.id === "fan-out" ? fanOut(fields, button) : burst(fields);
});

// Also while the button looks idle, since a burst may have started after the latest reading.
byId("cancel").onclick = () => post("burst/cancel").catch(error => write(byId("work-problem"), error.message));

onSubmit(limits, async ({ perNode, perUser, maximum }) => {
  const typed = () => String(new URLSearchParams(new FormData(limits)));
  const sent = typed();
  const enabled = limits.elements.enabled.checked;
  await post("limits", { perNode, perUser, maximum, enabled });
  Object.entries({ perNode, perUser, maximum }).forEach(([name, value]) => limits.elements[name].defaultValue = value);
  limits.elements.enabled.defaultChecked = enabled;
  if (typed() === sent) limits.reset();
  tell(`${enabled ? `The caps are ${perNode} for a node and ${perUser} for a user` : "The caps are off"}, and the maximum is ${maximum}.`);
});

/** Sets the fields' defaults, which a browser shows only in those that have not been typed in. */
export function showLimits({ pool, limiter }) {
  const { perNode, perUser, maximum, enabled } = limits.elements;
  const offer = (input, value) => {
    if (input.defaultValue !== String(value)) input.defaultValue = value;
    input.max = Math.max(input.max, value);
  };
  offer(perNode, limiter.maxPoolSizePerWorker);
  offer(perUser, limiter.maxPoolSizePerUserPerWorker);
  offer(maximum, pool.maximum);
  maximum.min = Math.max(1, pool.minimum);
  enabled.defaultChecked = limiter.enabled;
}

export function showWork({ status: { users, queries } }) {
  const names = ["", ...users.map(user => user.name)];
  syncChildren(work.elements.user, names, name => new Option(name || "Everyone", name), () => {});

  const { pending, succeeded, failed, cancelled } = queries;
  const total = pending + succeeded + failed + cancelled;
  Object.assign(work.querySelector("progress"), { max: total || 1, value: succeeded + failed });
  write(byId("done"), total ? describeProgress(queries) : "No burst yet");
  byId("cancel").ariaDisabled = pending === 0;
}

export function describeProgress({ pending, succeeded, failed, cancelled }) {
  return [
    `${number(succeeded)} of ${number(pending + succeeded + failed + cancelled)} done`,
    failed && `${number(failed)} failed`,
    cancelled && `${number(cancelled)} cancelled`,
  ].filter(Boolean).join(", ");
}
