import { waitUntil } from './wait-until.ts';
import type { Fabric } from './fabric.ts';

export interface Route {
  method: string;
  url: string;
  scope: string;
}

/** Returns the route table that `node` logs at the level `debug`. */
export function listRoutes(node: Fabric): Promise<Route[]> {
  return waitUntil(() => JSON.parse(/^\{.*"routes":.*\}$/m.exec(node.getOutput())![0]).routes);
}
