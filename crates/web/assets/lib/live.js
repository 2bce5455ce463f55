// Listens for the gateway's word that something has changed, while the page is in sight.

import { hasSignedIn, stream } from "./api.js";

const FIRST_RETRY_MS = 500;
const LAST_RETRY_MS = 8000;

/** @type {AbortController | undefined} */
let listening;

/**
 * A hidden tab lets go of its connection, since a browser allows a host only six.
 * @param {(news: "changed" | "tick" | "lost") => void} tell
 */
export async function listen(tell) {
  listening?.abort();
  const { signal } = (listening = new AbortController());
  let wait = FIRST_RETRY_MS;
  while (!signal.aborted && !document.hidden && hasSignedIn()) {
    try {
      for await (const { type } of stream("changes", { signal })) {
        wait = FIRST_RETRY_MS;
        tell(type);
      }
    } catch {
      // Whatever has ended it, the cure is to connect again.
    }
    if (signal.aborted) return;
    tell("lost");
    await new Promise((resolve) => setTimeout(resolve, wait));
    wait = Math.min(wait * 2, LAST_RETRY_MS);
  }
}
