// Calls to the API. The token is kept for this tab alone, and never in a cookie.

export const keepToken = (token) => sessionStorage.setItem("token", token);
export const hasToken = () => sessionStorage.getItem("token") !== null;
export const studyPath = (name) => `studies/${encodeURIComponent(name)}`;

/** Throws an error with the service's message, its `status`, and the `key` at fault. */
export async function call(path, method = "GET", body = undefined) {
  const headers = { Authorization: `Bearer ${sessionStorage.getItem("token")}` };
  const response = await fetch(`api/${path}`, { method, headers, body }).catch(() => {
    throw new Error("The service cannot be reached.");
  });
  if (response.ok) return response;
  const { detail, key } = await response.json().catch(() => ({ detail: `The service answered ${response.status}.` }));
  throw Object.assign(new Error(detail), { status: response.status, key });
}

export const json = async (...request) => (await call(...request)).json();

/** A plain link could not send the token. */
export async function download(path) {
  const response = await call(path);
  const link = document.createElement("a");
  link.download = response.headers.get("Content-Disposition").match(/filename="(.*)"/)[1];
  link.href = URL.createObjectURL(await response.blob());
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
