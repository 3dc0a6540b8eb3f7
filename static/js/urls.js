// Addresses come from the server, in data attributes.
export const sessionUrl = (id) => document.body.dataset.sessionUrl.replace("SESSION_ID", encodeURIComponent(id));
