import type { Api } from './api.ts';

/** Returns a node's metric values, keyed by the name and labels of each series. */
export async function fetchMetrics(api: Api): Promise<Record<string, number>> {
  const text: string = await api.requestOk('GET', '/metrics');
  return Object.fromEntries(
    [...text.matchAll(/^([^#\n].*) (\S+)$/gm)].map(([, series, value]) => [series, Number(value)]),
  );
}
