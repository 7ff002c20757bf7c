// Calls to the HTTP API. A failure is thrown as a Refusal that carries the API's problem.

export class Refusal extends Error {
  constructor({ detail, errors = [] }) {
    super(detail);
    this.errors = errors;
  }
}

const UNREACHABLE = { detail: "The server is not answering. Try again in a moment." };

/** Hide an alert about an outage once the server answers again. */
export async function hideWhenBack(alert) {
  while (!alert.hidden && alert.textContent === UNREACHABLE.detail) {
    await new Promise((resolve) => setTimeout(resolve, 3000));
    const isBack = await fetch("/healthz").then(({ ok }) => ok, () => false);
    if (isBack && alert.textContent === UNREACHABLE.detail) alert.hidden = true;
  }
}

const SIGNED_OUT = { detail: "You are signed out. What you have entered here is kept." };

function refusal(status, text) {
  if (status === 401) return Object.assign(new Refusal(SIGNED_OUT), { signedOut: true });
  try {
    return new Refusal(JSON.parse(text));
  } catch {
    return new Refusal({ detail: `The server answered with status ${status}.` }); // a proxy's own page
  }
}

export async function request(method, url, body) {
  const sent = body && { headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(url, { method, ...sent }).catch(() =>
    Promise.reject(new Refusal(UNREACHABLE)),
  );
  if (!response.ok) throw refusal(response.status, await response.text());
  return response;
}

export async function startJob(job) {
  const { id } = await (await request("POST", "/v1/jobs", job)).json();
  location.assign(`/jobs/${id}`);
}

/** fetch() cannot report an upload's progress, so this uses XMLHttpRequest. */
export function upload(route, file, onProgress) {
  const body = new FormData();
  body.append("file", file);
  return new Promise((resolve, reject) => {
    const call = new XMLHttpRequest();
    call.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
    call.onerror = () => reject(new Refusal(UNREACHABLE));
    call.onload = () =>
      call.status < 300 ? resolve(JSON.parse(call.response)) : reject(refusal(call.status, call.response));
    call.open("POST", route);
    call.send(body);
  });
}
