// Which ClawVM session an OpenClaw conversation is.

import type { OpenClawPluginApi } from "openclaw/plugin-sdk/plugin-entry";

export type Conversation = { sessionId: string; sessionKey?: string };

/** OpenClaw keeps a session's id through /new and /reset, so its start time is part of the name. */
export function sessionOf(api: OpenClawPluginApi, { sessionId, sessionKey }: Conversation): string {
  const entry = sessionKey ? api.runtime.agent.session.getSessionEntry({ sessionKey }) : undefined;
  const started = entry?.sessionId === sessionId ? entry.sessionStartedAt : undefined;
  return ["openclaw", sessionId, started].filter((part) => part !== undefined).join("-");
}

type Turns = Map<string, Conversation>;
const shared = globalThis as { [key: symbol]: Turns | undefined };

/**
 * The conversations with a turn in progress, by OpenClaw's session id, which is all that a model
 * call carries. It is global because OpenClaw may load the engine and the provider separately.
 */
export const turns: Turns = (shared[Symbol.for("clawvm.turns")] ??= new Map());
