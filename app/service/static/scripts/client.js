// Calls to the API. The token is kept only while a tab is open, and never in a cookie.

const BYTES_PER_MB = 1_000_000;
const REVOKE_MILLISECONDS = 60_000;
const otherTabs = new BroadcastChannel("token");

/** What the service accepts and offers, once `learnService` has asked it. */
export const service = { limits: null, options: null };

const token = () => sessionStorage.getItem("token");
export const keepToken = (text) => sessionStorage.setItem("token", text);
export const hasToken = () => token() !== null;
export const studyPath = (name) => `studies/${encodeURIComponent(name)}`;

/** A new tab gets the token from any that is open. Only this site's own pages share the channel. */
export function shareToken(onReceived) {
  otherTabs.onmessage = ({ data }) => {
    if (data.isAsking && service.limits) otherTabs.postMessage({ token: token() });
    if (data.token && !hasToken()) {
      keepToken(data.token);
      onReceived();
    }
  };
  if (!hasToken()) otherTabs.postMessage({ isAsking: true });
}

export async function learnService() {
  [service.limits, service.options] = await Promise.all([json("limits"), json("options")]);
}

/** Throws an error with the service's message, its `status`, and the `key` at fault. */
export async function call(path, request = {}) {
  // The browser would refuse to send such a header, in the same words as for a broken connection.
  if (!/^[!-~]+$/.test(token())) throw failure("That is not a token.", { status: 401 });
  const headers = { Authorization: `Bearer ${token()}` };
  const response = await fetch(`api/${path}`, { ...request, headers }).catch(() => null);
  if (!response) throw failure("The service cannot be reached.");
  if (response.ok) return response;
  const { detail, key } = await response.json().catch(() => ({}));
  throw failure(detail ?? `The service answered ${response.status}.`, { status: response.status, key });
}

export const json = async (path) => (await call(path)).json();

export function post(path, value = {}) {
  return call(path, { method: "POST", body: new Blob([JSON.stringify(value)], { type: "application/json" }) });
}

/** Posts a form whose `fields` are pairs of a name and a value. */
export async function postForm(path, fields, signal = undefined) {
  const body = new FormData();
  for (const [name, value] of fields) {
    if (value instanceof File) await checkSendable(value);
    body.append(name, value);
  }
  return call(path, { method: "POST", body, signal });
}

/** Either fault would break off the upload, and so look like a broken connection. */
async function checkSendable(file) {
  const { upload_mb: megabytes } = service.limits;
  const key = "data.train";
  if (file.size > megabytes * BYTES_PER_MB) {
    throw failure(`${file.name} is over ${megabytes} MB, which is this service's limit.`, { key });
  }
  try {
    await file.slice(0, 1).arrayBuffer();
  } catch {
    throw failure(`${file.name} has changed or moved since you chose it. Choose it again.`, { key });
  }
}

/** Saves an answer under the name that the service gave it. A plain link could not have sent the token. */
export async function save(response) {
  const disposition = response.headers.get("Content-Disposition");
  const encodedName = disposition.match(/filename\*=UTF-8''(.+)/) ?? disposition.match(/filename="(.+)"/);
  const link = document.createElement("a");
  link.download = decodeURIComponent(encodedName[1]);
  link.href = URL.createObjectURL(await response.blob());
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), REVOKE_MILLISECONDS);
  return link.download;
}

export function failure(message, facts = {}) {
  return Object.assign(new Error(message), facts);
}
