// The plugin's own calls to the ClawVM service.

// Two calls must end within the 15 seconds that OpenClaw gives a check.
const WAIT_MS = 7_000;

type Headers = Record<string, string>;

export class Service {
  readonly #root: string;
  readonly #token: Headers;

  /** `baseUrl` is the provider's, which ends in /v1 for OpenAI's APIs. */
  constructor(baseUrl: string, token: Headers) {
    this.#root = baseUrl.replace(/(\/v1)?\/*$/, "");
    this.#token = token;
  }

  /** Throw unless a ClawVM service is there, has its store, and knows our token. */
  async check(): Promise<void> {
    // The token is held back until the address has answered as ClawVM does.
    await this.#send("GET", "/readyz", {});
    await this.#send("GET", "/v1/shared/memory?limit=1", this.#token);
  }

  async compact(session: string): Promise<void> {
    await this.#send("POST", `/v1/sessions/${encodeURIComponent(session)}/compact`, this.#token);
  }

  async #send(method: string, path: string, headers: Headers): Promise<void> {
    const [root, signal] = [this.#root, AbortSignal.timeout(WAIT_MS)];
    let response: Response, text: string;
    try {
      response = await fetch(root + path, { method, headers, signal, redirect: "manual" });
      text = await response.text();
    } catch (cause) {
      throw new Error(`ClawVM does not answer at ${root}. Is clawvm serve running?`, { cause });
    }
    const type = response.headers.get("content-type") ?? "";
    if (response.ok && type.startsWith("application/json")) return;
    if (!type.startsWith("application/problem+json")) {
      throw new Error(`${root} is not a ClawVM service. Correct the provider's baseUrl.`);
    }
    if (response.status === 401) {
      throw new Error(`ClawVM at ${root} needs a valid token in plugins.entries.clawvm.config.`);
    }
    throw new Error(`ClawVM at ${root} says: ${(JSON.parse(text) as { detail: string }).detail}`);
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
