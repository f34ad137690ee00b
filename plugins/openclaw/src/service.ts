// The plugin's own calls to the ClawVM service.

const WAIT_MS = 10_000;

export class Service {
  readonly #root: string;
  /** What every request to the service carries. */
  readonly headers: Record<string, string>;

  /** `baseUrl` is the provider's, which ends in /v1 for OpenAI's APIs. */
  constructor(baseUrl: string, token: string | undefined) {
    this.#root = baseUrl.replace(/(\/v1)?\/*$/, "");
    this.headers = token ? { "X-ClawVM-Token": token } : {};
  }

  /**
   * Throw unless a ClawVM service is there and takes our token. From a failed model call, OpenClaw
   * would blame the provider or its key. A call sent straight to a provider would not fail at all.
   */
  async check(session: string, signal?: AbortSignal): Promise<void> {
    // The token is held back until the address has answered as ClawVM does.
    await this.#send("GET", "/readyz", {}, signal);
    await this.#send("GET", `${pathOf(session)}/memory?limit=1`, this.headers, signal);
  }

  async compact(session: string, signal?: AbortSignal): Promise<void> {
    await this.#send("POST", `${pathOf(session)}/compact`, this.headers, signal);
  }

  async #send(
    method: string,
    path: string,
    headers: Record<string, string>,
    signal?: AbortSignal,
  ): Promise<void> {
    const limit = AbortSignal.any([AbortSignal.timeout(WAIT_MS), ...(signal ? [signal] : [])]);
    let response: Response, text: string;
    try {
      response = await fetch(this.#root + path, { method, headers, redirect: "manual", signal: limit });
      text = await response.text();
    } catch (cause) {
      signal?.throwIfAborted();
      throw new Error(`ClawVM does not answer at ${this.#root}. Is clawvm serve running?`, { cause });
    }
    const type = response.headers.get("content-type") ?? "";
    if (response.ok && type.startsWith("application/json")) return;
    if (!type.startsWith("application/problem+json")) {
      throw new Error(`${this.#root} is not a ClawVM service. Correct the provider's baseUrl.`);
    }
    const { detail } = JSON.parse(text) as { detail: string };
    const hint = response.status === 401 ? " Check plugins.entries.clawvm.config.token." : "";
    throw new Error(`ClawVM at ${this.#root} says: ${detail}${hint}`);
  }
}

function pathOf(session: string): string {
  return `/v1/sessions/${encodeURIComponent(session)}`;
}
