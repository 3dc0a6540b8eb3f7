// Returns whether the server took it.
export async function post(url, fields) {
  const headers = JSON.parse(document.body.getAttribute("hx-headers"));
  const request = { method: "POST", headers, body: new URLSearchParams(fields), keepalive: true };
  return fetch(url, request).then((response) => response.ok, () => false);
}
