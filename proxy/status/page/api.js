// Calls to the proxy. A failure's message is written for the page.

const PATIENCE_MS = 10_000;

async function call(path, method = "GET") {
  const response = await fetch(path, { method, signal: AbortSignal.timeout(PATIENCE_MS) }).catch(() => {
    throw new Error("The proxy is not answering.");
  });
  if (response.status === 401) throw new Error("The proxy needs its token. Reload this page to enter it.");
  if (!response.ok) {
    const body = await response.json().catch(() => null);
    throw new Error(`The proxy answered ${response.status}: ${body?.error?.message ?? response.statusText}.`);
  }
  return response.json();
}

export const readStatus = () => call("/status");

export const readAttempts = async (session) => (await call(`/status/sessions/${encodeURIComponent(session)}`)).attempts;

export const reset = (profile) => call(`/status/reset?${new URLSearchParams({ profile })}`, "POST");
