// Calls the API with the pass that logging in gave this browser.

const given = document.querySelector("meta[name=api-pass]");
if (given.content) localStorage.setItem("pass", given.content);
given.remove();
if (location.pathname !== "/") history.replaceState(null, "", `/${location.hash}`);

const PATIENCE_MS = 20_000;

export const get = (path, query) => call("GET", path, query);
export const post = (path, query, body) => call("POST", path, query, body);
export const topologyPath = (name, rest = "") => `/api/topologies/${encodeURIComponent(name)}${rest}`;

async function call(method, path, query = {}, body = undefined) {
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, {
    method,
    headers: { Authorization: `Bearer ${localStorage.getItem("pass")}` },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(PATIENCE_MS),
  }).catch(() => {
    throw new Error("No answer: the pool or the run has stopped, or cannot be reached. What is shown is old.");
  });
  if (response.status === 401) throw new Error("You are not logged in. For a new link, run: topology dashboard");
  if (response.ok) return JSON.parse(await response.text(), keepDigits);
  const said = await response.json().catch(() => ({}));
  throw new Error(said.detail?.[0]?.msg ?? said.detail ?? said.message ?? response.statusText);
}

/** A 64-bit id in a payload must not be shown rounded. */
function keepDigits(key, value, context) {
  const isRounded = Number.isInteger(value) && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source);
  return isRounded ? JSON.rawJSON(context.source) : value;
}
