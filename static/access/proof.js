// The browser's key, and the proof that is made with it; see sessionyard/access/credentials.py.
// It sets a global, since pages load it as a module and the service worker as a plain script.
globalThis.sessionyardProof = (() => {
  const HEADER = "Sessionyard-Proof";
  const bytes = (text) => new TextEncoder().encode(text);

  // Unlike a cookie, this storage belongs to one port.
  function inStorage(mode, action) {
    return new Promise((resolve, reject) => {
      const opening = indexedDB.open("sessionyard");
      opening.onupgradeneeded = () => opening.result.createObjectStore("access");
      opening.onerror = () => reject(opening.error);
      opening.onsuccess = () => {
        const transaction = opening.result.transaction("access", mode);
        const request = action(transaction.objectStore("access"));
        transaction.oncomplete = () => resolve(request.result);
        transaction.onabort = () => reject(transaction.error);
        opening.result.close();
      };
    });
  }
  const load = (name) => inStorage("readonly", (store) => store.get(name));
  const save = (name, value) => inStorage("readwrite", (store) => store.put(value, name));
  const askServer = async (headers) => (await fetch("/sign-in/challenge", { headers })).json();

  // Scripts can sign with the stored key, but cannot read it back.
  async function saveKey(key) {
    await save("key", await crypto.subtle.importKey("raw", bytes(key), { name: "HMAC", hash: "SHA-256" }, false, ["sign"]));
  }

  // The proof for the server that runs now; empty if this browser has no key.
  async function renew() {
    const [key, last, { challenge }] = await Promise.all([load("key"), load("proof"), askServer()]);
    if (!key) return "";
    const signature = new Uint8Array(await crypto.subtle.sign("HMAC", key, bytes(challenge)));
    const proof = Array.from(signature, (byte) => byte.toString(16).padStart(2, "0")).join("");
    if (proof !== last) await save("proof", proof);
    return proof;
  }

  const isSignedIn = async () => (await askServer({ [HEADER]: await renew() })).signed_in;

  return { HEADER, isSignedIn, last: () => load("proof"), renew, saveKey };
})();
