// Sessionyard's plugin for OpenCode, format 1. `sessionyard disconnect opencode` removes it.
// It reports to a Unix socket in Sessionyard's folder, and does nothing while no server listens.
import { closeSync, openSync } from "node:fs";
import { createConnection } from "node:net";
import { createInterface } from "node:readline";

const FOLDER = "__FOLDER__";
const RETRY_MS = 2000;

export const Sessionyard = async ({ client }) => {
  const sessions = new Map(); // by id: what the server needs to know, also one that starts later
  const models = new Map();
  let socket = null;

  const send = (message) => socket?.write(`${JSON.stringify(message)}\n`);

  function update(id, change) {
    const session = sessions.get(id) ?? { id, busy: false, is_subagent: false, mode: "", requests: {} };
    change(session);
    sessions.delete(id); // so that the latest is sent last
    sessions.set(id, session);
    send({ session });
  }

  const post = (url, body) => client._client.post({ url, body, headers: { "Content-Type": "application/json" } });
  const methods = {
    permission: ({ id, reply }) => post(`/permission/${encodeURIComponent(id)}/reply`, { reply }),
    question: ({ id, answers }) => post(`/question/${encodeURIComponent(id)}/${answers ? "reply" : "reject"}`, { answers }),
    abort: ({ id }) => client.session.abort({ path: { id } }),
    // Without the session's own mode, a message would leave plan mode.
    prompt: ({ id, text }) =>
      client.session.promptAsync({
        path: { id },
        body: { agent: sessions.get(id).mode || undefined, ...models.get(id), parts: [{ type: "text", text }] },
      }),
  };

  async function serve(line) {
    const { id, method, params } = JSON.parse(line);
    try {
      const { error } = await methods[method](params);
      send({ id, error: error && { message: JSON.stringify(error) } });
    } catch (error) {
      send({ id, error: { message: String(error) } });
    }
  }

  function connect() {
    const retry = () => setTimeout(connect, RETRY_MS).unref();
    let folder;
    try {
      folder = openSync(FOLDER, "r"); // a socket's path may have only about 100 bytes
    } catch {
      return retry();
    }
    const attempt = createConnection(`${process.platform === "linux" ? `/proc/self/fd/${folder}` : FOLDER}/hooks.sock`);
    attempt.on("error", () => {});
    attempt.once("close", () => {
      closeSync(folder);
      socket = null;
      retry();
    });
    attempt.once("connect", () => {
      socket = attempt.unref();
      socket.write("opencode plugin 1\n");
      sessions.forEach((session) => send({ session }));
      createInterface({ input: socket })
        .on("line", (line) => serve(line).catch(() => {}))
        .on("error", () => {});
    });
  }

  // Sessionyard hears of its own sessions over ACP.
  if (!Object.keys(process.env).some((name) => name.startsWith("SESSIONYARD_RUN_"))) connect();

  return {
    "shell.env": async ({ sessionID }, { env }) => {
      if (sessionID) env.SESSIONYARD_OPENCODE_SESSION = sessionID;
    },
    "chat.message": async ({ sessionID, variant }, { message }) => {
      models.set(sessionID, { model: message.model, variant });
      update(sessionID, (session) => Object.assign(session, { mode: message.agent, busy: true }));
    },
    event: async ({ event: { type, properties } }) => {
      if (type === "session.created" && properties.info.parentID) {
        update(properties.info.id, (session) => (session.is_subagent = true));
      } else if (type === "session.status") {
        update(properties.sessionID, (session) => {
          session.busy = properties.status.type !== "idle";
          if (!session.busy) session.requests = {};
        });
      } else if (/^(permission|question)\.asked$/.test(type)) {
        update(properties.sessionID, (session) => (session.requests[properties.id] = properties));
      } else if (/^(permission|question)\.(replied|rejected)$/.test(type)) {
        update(properties.sessionID, (session) => delete session.requests[properties.requestID]);
      }
    },
  };
};
