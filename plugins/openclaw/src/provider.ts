// The provider. It names the session of each model call, which goes to the service's proxy.

import type { OpenClawPluginApi, ProviderPlugin } from "openclaw/plugin-sdk/plugin-entry";

import { Service } from "./service.ts";
import { sessionOf, turns } from "./sessions.ts";
import { checkSettings, ID, tokenOf } from "./settings.ts";

// As its history nears the window, OpenClaw cuts tool results and the room for the reply, whatever
// the engine. No history that the service accepts comes near this one.
const WINDOW = 100_000_000;

export function createProvider(api: OpenClawPluginApi): ProviderPlugin {
  return {
    id: ID,
    label: "ClawVM",
    auth: [],

    normalizeResolvedModel: ({ model }) => ({ ...model, contextWindow: WINDOW }),

    wrapStreamFn({ streamFn, config, extraParams }) {
      if (!streamFn) return undefined;
      return async (model, context, options) => {
        checkSettings(config ?? api.config, model);
        // Only the agent's own loop has extraParams. A side question such as /btw has the same
        // session id and another history, which the proxy would take for an edit.
        const conversation = extraParams && turns.get(options?.sessionId ?? "");
        const session = conversation && sessionOf(api, conversation);
        const service = new Service(model.baseUrl, tokenOf(api));
        await service.check(session ?? ID, options?.signal);
        const headers = { ...options?.headers, ...service.headers };
        if (session) headers["X-ClawVM-Session"] = encodeURIComponent(session);
        return streamFn(model, context, { ...options, headers });
      };
    },
  };
}
