// Passes OpenCode's events to observer's hook, whose path the installer puts in HOOK, and adds what it answers.
// Nothing here throws: that would block a tool or end the run.
import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";

const run = (event, payload) =>
  new Promise((resolve) => {
    const child = execFile(HOOK, ["opencode", event], { timeout: 3000 }, (error, out) => resolve(error ? "" : out));
    child.stdin?.on("error", () => {});
    child.stdin?.end(JSON.stringify(payload));
  });

const quietly = (callback) => async (...values) => {
  try {
    await callback(...values);
  } catch {}
};

export const Observer = async ({ client, directory }) => {
  const briefed = new Set();
  const compacted = new Set();
  const parents = new Map();

  const ask = async (event, session, fields) => {
    const payload = { session_id: session, parent_id: parents.get(session), cwd: directory, ...fields };
    const { context, notice } = JSON.parse((await run(event, payload)) || "{}");
    if (notice) quietly(() => client.tui.showToast({ body: { message: notice, variant: "info" } }))();
    return context;
  };

  const briefing = async (session) => {
    if (briefed.has(session)) return undefined;
    briefed.add(session);
    return ask("session.start", session, { source: compacted.delete(session) ? "compact" : "startup" });
  };

  return {
    "chat.message": quietly(async ({ sessionID }, { message, parts }) => {
      const prompt = parts.filter((part) => part.type === "text" && !part.synthetic).map((part) => part.text);
      const answers = [await briefing(sessionID), await ask("chat.message", sessionID, { prompt: prompt.join("\n") })];
      const text = answers.filter(Boolean).join("\n\n");
      if (!text) return;
      // Parts are ordered by id, whose first 16 characters are a clock.
      const id = `${(parts.at(-1)?.id ?? "prt_").slice(0, 16)}zz${randomBytes(6).toString("hex")}`;
      parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true });
    }),

    "tool.execute.after": quietly(async ({ tool, sessionID, callID, args }, result) => {
      if (typeof result.output !== "string") return;
      const call = { tool, call_id: callID, args, output: result.output, metadata: result.metadata };
      // After a compaction in mid-turn, a tool's result is the first chance to brief again.
      const answers = [await briefing(sessionID), await ask("tool.execute.after", sessionID, call)];
      result.output = [result.output, ...answers.filter(Boolean)].join("\n\n");
    }),

    event: quietly(async ({ event: { type, properties } }) => {
      if (type === "session.created" && properties.info.parentID) {
        parents.set(properties.info.id, properties.info.parentID);
      } else if (type === "session.compacted") {
        briefed.delete(properties.sessionID);
        compacted.add(properties.sessionID);
      } else if (type === "session.idle") {
        await ask("session.idle", properties.sessionID, {});
      }
    }),
  };
};
