// ClawVM for OpenClaw. The provider sends each model call through the service's proxy, which fits
// it. The engine keeps OpenClaw from shortening the history first. An engine could not do the
// fitting itself, as it is not shown the messages of the turn in progress.

import { definePluginEntry } from "openclaw/plugin-sdk/plugin-entry";

import { createEngine } from "./engine.ts";
import { registerGate } from "./gate.ts";
import { createProvider } from "./provider.ts";
import { ID } from "./settings.ts";

export default definePluginEntry({
  id: ID,
  name: "ClawVM",
  description: "Fits conversations to a token budget with a ClawVM service.",
  register(api) {
    api.registerProvider(createProvider(api));
    api.registerContextEngine(ID, ({ config }) => createEngine(api, config ?? api.config));
    registerGate(api);
  },
});
