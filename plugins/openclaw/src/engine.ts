// The context engine. It hands the history on whole, and takes over compaction.
// OpenClaw replaces an engine that throws with its own, so nothing here may throw.

import { delegateCompactionToRuntime } from "openclaw/plugin-sdk/core";
import type { OpenClawConfig, OpenClawPluginApi } from "openclaw/plugin-sdk/plugin-entry";

import { messageOf, Service } from "./service.ts";
import { type Conversation, sessionOf, turns } from "./sessions.ts";
import { baseUrlOf, ID, tokenHeader } from "./settings.ts";

type Engine = Awaited<ReturnType<Parameters<OpenClawPluginApi["registerContextEngine"]>[1]>>;

/** OpenClaw makes an engine for each turn, and disposes of it afterwards. */
export function createEngine(api: OpenClawPluginApi, config: OpenClawConfig): Engine {
  const own = new Map<string, Conversation>();
  return {
    info: {
      id: ID,
      name: "ClawVM",
      ownsCompaction: true,
      // Without these and commitTurn, OpenClaw uses its own engine.
      transcriptSemantics: {
        currentTurnFence: "before-current-turn-entry-v1",
        turnAdvancementIdempotency: "atomic-idempotent-v1",
      },
    },

    // The proxy stores each message as it passes, so there is nothing to write here.
    ingest: async () => ({ ingested: false }),
    commitTurn: async () => ({ status: "committed" }),

    async assemble({ sessionId, sessionKey, messages }) {
      if (!own.has(sessionId)) {
        const conversation = { sessionId, sessionKey };
        own.set(sessionId, conversation);
        turns.set(sessionId, conversation);
      }
      // The size that counts is known only after fitting, and OpenClaw reads it from the usage.
      return { messages, estimatedTokens: 0 };
    },

    async compact(request) {
      try {
        const { provider, resolved: model } = request.runtimeSettings?.model ?? {};
        // One engine serves the whole gateway, and other providers' models still need summaries.
        if (provider && provider !== ID) return await delegateCompactionToRuntime(request);
        if (request.runtimeContext?.trigger !== "manual") {
          // OpenClaw goes on with the turn only for a reason in these words.
          return { ok: true, compacted: false, reason: "Nothing to compact: ClawVM fits it." };
        }
        const service = new Service(baseUrlOf(config, model), tokenHeader(api));
        await service.compact(sessionOf(api, request));
        return { ok: true, compacted: true };
      } catch (error) {
        return { ok: false, compacted: false, reason: messageOf(error) };
      }
    },

    async dispose() {
      for (const [sessionId, conversation] of own) {
        // The next turn may have begun.
        if (turns.get(sessionId) === conversation) turns.delete(sessionId);
      }
    },
  };
}
