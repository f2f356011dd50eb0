/** The timeout of an attempt whose step has no `timeoutMs`. */
export const DEFAULT_TIMEOUT_MS = 30_000;
