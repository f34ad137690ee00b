// The provider. It adds the token and the session to each model call on its way to the proxy.

import type { OpenClawPluginApi, ProviderPlugin } from "openclaw/plugin-sdk/plugin-entry";

import { sessionOf, turns } from "./sessions.ts";
import { checkSettings, ID, tokenHeader } from "./settings.ts";

// As its history nears the window, OpenClaw cuts tool results and the room for the reply, whatever
// the engine. No history that the service accepts comes near this one.
const WINDOW = 100_000_000;

export function createProvider(api: OpenClawPluginApi): ProviderPlugin {
  return {
    id: ID,
    label: "ClawVM",
    auth: [],

    // The token is on the model because side calls, such as /btw, skip the wrapper below.
    normalizeResolvedModel: ({ model }) => ({
      ...model,
      contextWindow: WINDOW,
      headers: { ...model.headers, ...tokenHeader(api) },
    }),

    wrapStreamFn({ streamFn, config }) {
      if (!streamFn) return undefined;
      return (model, context, options) => {
        // The gate has checked this too, unless OpenClaw was not allowed to run it.
        checkSettings(config ?? api.config, model.id);
        const conversation = turns.get(options?.sessionId ?? "");
        // Background work runs without the engine. The proxy fits it in a session with no name.
        if (!conversation) return streamFn(model, context, options);
        const session = encodeURIComponent(sessionOf(api, conversation));
        const headers = { ...options?.headers, "X-ClawVM-Session": session };
        return streamFn(model, context, { ...options, headers });
      };
    },
  };
}
