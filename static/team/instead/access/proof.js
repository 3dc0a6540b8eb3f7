// In place of a machine's proof of its token: here a cookie signs the websocket in.
globalThis.sessionyardProof = {
  async renew() {
    const { ok, status } = await fetch("/api/signed-in");
    if (status === 401) location.reload(); // which leads to the sign-in page
    return ok ? "cookie" : "";
  },
};
