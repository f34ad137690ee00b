// What the plugin reads from OpenClaw's configuration, and the mistakes that it refuses.

import type { OpenClawConfig, OpenClawPluginApi } from "openclaw/plugin-sdk/plugin-entry";

/** The name of the plugin, of its engine and of its provider. */
export const ID = "clawvm";

const PROVIDER = `models.providers.${ID}`;
const FITTED_APIS = ["openai-completions", "openai-responses", "anthropic-messages"];

export function tokenHeader(api: OpenClawPluginApi): Record<string, string> {
  const token = api.pluginConfig?.token;
  return typeof token === "string" ? { "X-ClawVM-Token": token } : {};
}

export function baseUrlOf(config: OpenClawConfig, model: string | null | undefined): string {
  const url = settingsOf(config, model).baseUrl;
  if (!url) throw new Error(`Set ${PROVIDER}.baseUrl to the address of the ClawVM service.`);
  return url;
}

/** Throw if OpenClaw would shorten this model's history, or the proxy would not fit it. */
export function checkSettings(config: OpenClawConfig, model: string | undefined): void {
  if (config.plugins?.slots?.contextEngine !== ID) {
    throw new Error(`ClawVM is not the engine. Set plugins.slots.contextEngine to "${ID}".`);
  }
  if (!config.plugins.entries?.[ID]?.hooks?.allowConversationAccess) {
    throw new Error(
      `ClawVM may not check turns. Set plugins.entries.${ID}.hooks.allowConversationAccess to true.`,
    );
  }
  const settings = settingsOf(config, model);
  if (settings.api && !FITTED_APIS.includes(settings.api)) {
    throw new Error(
      `ClawVM cannot fit ${settings.api}. Set ${PROVIDER}.api to one of ${FITTED_APIS.join(", ")}.`,
    );
  }
  for (const key of ["contextWindow", "contextTokens"] as const) {
    if (settings[key] !== undefined) {
      throw new Error(
        `Remove ${key} from ${model} in ${PROVIDER}.models, or OpenClaw will cut what ClawVM ` +
          "should keep. The limit is set with clawvm serve --budget.",
      );
    }
  }
}

/** A model's entry, with what it inherits from the provider. */
function settingsOf(config: OpenClawConfig, model: string | null | undefined) {
  const provider = config.models?.providers?.[ID];
  const own = provider?.models?.find(({ id }) => id === model);
  return { ...own, api: own?.api ?? provider?.api, baseUrl: own?.baseUrl ?? provider?.baseUrl };
}
