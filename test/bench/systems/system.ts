import type { Endpoint } from '../load.ts';
import type { ManagedProcess } from '../managed-process.ts';
import type { Workload } from '../workload.ts';

/** A running saga engine. Its endpoint responds with 200 and a JSON `status` when the saga has ended. */
export interface System {
  processes: ManagedProcess[];
  endpoint: Endpoint;
  /** Kills the engine with SIGKILL, and starts it again on the same port. */
  restart?(): Promise<void>;
  /** Returns a function that builds the request body of `workload` for a request number. */
  createBodyBuilder(workload: Workload): (requestNumber: number) => string;
}
