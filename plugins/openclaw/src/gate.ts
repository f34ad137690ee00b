// Stops a turn that ClawVM could not serve, and says why. OpenClaw hides the cause of a failed
// model call from the chat, and a call sent straight to a provider would not fail at all.

import type { OpenClawConfig, OpenClawPluginApi } from "openclaw/plugin-sdk/plugin-entry";

import { messageOf, Service } from "./service.ts";
import { baseUrlOf, checkSettings, ID, tokenHeader } from "./settings.ts";

export function registerGate(api: OpenClawPluginApi): void {
  api.on("before_agent_run", async (_, { modelProviderId: provider, modelId }) => {
    if (provider !== ID) {
      api.logger.warn(`ClawVM does not fit this turn: its provider is ${provider}, not ${ID}.`);
      return { outcome: "pass" };
    }
    try {
      const config = api.runtime.config.current() as OpenClawConfig;
      checkSettings(config, modelId);
      await new Service(baseUrlOf(config, modelId), tokenHeader(api)).check();
      return { outcome: "pass" };
    } catch (error) {
      const message = messageOf(error);
      api.logger.error(message);
      return { outcome: "block", reason: message, message };
    }
  });
}
