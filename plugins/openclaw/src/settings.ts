// What the plugin reads from OpenClaw's configuration, and the mistakes that it refuses.

import type { OpenClawConfig, OpenClawPluginApi } from "openclaw/plugin-sdk/plugin-entry";

/** The name of the plugin, of its engine and of its provider. */
export const ID = "clawvm";

const PROVIDER = `models.providers.${ID}`;
const FITTED_APIS = ["openai-completions", "openai-responses", "anthropic-messages"];

export function tokenOf(api: OpenClawPluginApi): string | undefined {
  const token = api.pluginConfig?.token;
  return typeof token === "string" ? token : undefined;
}

export function baseUrlOf(config: OpenClawConfig): string {
  const url = config.models?.providers?.[ID]?.baseUrl;
  if (!url) throw new Error(`Set ${PROVIDER}.baseUrl to the address of the ClawVM service.`);
  return url;
}

/** Throw if OpenClaw would shorten this model's history, or the proxy would not fit it. */
export function checkSettings(config: OpenClawConfig, model: { id: string; api: string }): void {
  if (config.plugins?.slots?.contextEngine !== ID) {
    throw new Error(`ClawVM is not the engine. Set plugins.slots.contextEngine to "${ID}".`);
  }
  if (!FITTED_APIS.includes(model.api)) {
    throw new Error(
      `ClawVM cannot fit ${model.api}. Set ${PROVIDER}.api to one of ${FITTED_APIS.join(", ")}.`,
    );
  }
  const entry = config.models?.providers?.[ID]?.models.find(({ id }) => id === model.id);
  for (const key of ["contextWindow", "contextTokens"] as const) {
    if (entry?.[key] !== undefined) {
      throw new Error(
        `Remove ${key} from ${model.id} in ${PROVIDER}.models, or OpenClaw will cut what ClawVM ` +
          "should keep. The limit is set with clawvm serve --budget.",
      );
    }
  }
}
