const READ_SECONDS = 2;
/** Longer than the application gives a fan-out. */
const COMMAND_SECONDS = 25;

export const NO_ANSWER = "The application did not answer.";

export const get = path => request(path, {}, READ_SECONDS);

export const post = (path, fields = {}) =>
  request(path, { method: "POST", body: new URLSearchParams(fields) }, COMMAND_SECONDS);

/** Health waits for slow nodes, and its answer is 503 when the pool is down. */
export async function health() {
  const response = await fetch("actuator/health", { signal: AbortSignal.timeout(1000 * COMMAND_SECONDS) });
  return (await response.json()).status;
}

async function request(path, options, seconds) {
  let response, body;
  try {
    response = await fetch(path, { ...options, signal: AbortSignal.timeout(1000 * seconds) });
    body = await response.json();
  } catch {
    throw new Error(NO_ANSWER);
  }
  if (!response.ok) throw new Error(body.error ?? `The application answered with status ${response.status}.`);
  return body;
}
