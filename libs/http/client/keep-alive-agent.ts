import { setImmediate as yieldToEventLoop, setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { Agent, Client, type Dispatcher, errors } from 'undici';

const MAX_PROBED_ORIGINS = 1000;
const MAX_CONCURRENT_PROBES = 50;
const PROBE_RESULT_TTL_MS = 10 * 60_000;

export interface KeepAliveTimeouts {
  /** How long a probed connection must stay open while it is idle. */
  readonly probeMs: number;
  /** Replaces `keepAliveTimeout` for an origin whose probed connection stayed open. */
  readonly extendedTimeoutMs: number;
}

/**
 * An agent that reuses idle connections for longer once an origin has shown that it keeps them open. Most servers do
 * not announce their idle timeout, and a request that races with it has an unknown outcome. So an origin's first
 * request gets a connection of its own, which is then only observed and never reused.
 */
export class KeepAliveAgent {
  private readonly defaultAgent: Agent;
  private readonly extendedAgent: Agent;
  /** An origin without an entry is probed by its next request. */
  private readonly agentsByOrigin = new LRUCache<string, Agent>({ max: MAX_PROBED_ORIGINS, ttl: PROBE_RESULT_TTL_MS });
  private probeCount = 0;

  constructor(
    private readonly options: Client.Options,
    private readonly timeouts: KeepAliveTimeouts,
  ) {
    this.defaultAgent = new Agent(options);
    this.extendedAgent = new Agent({ ...options, keepAliveTimeout: timeouts.extendedTimeoutMs });
    this.extendedAgent.on('disconnect', ({ origin }, _targets, error) => {
      // undici reports each close of its own as informational. After any other, the server may have a new timeout.
      if (!(error instanceof errors.InformationalError) && this.agentsByOrigin.get(origin) === this.extendedAgent)
        this.agentsByOrigin.delete(origin);
    });
  }

  dispatch(options: Dispatcher.DispatchOptions & { origin: string }, handler: Dispatcher.DispatchHandler): void {
    const { origin } = options;
    const agent =
      this.agentsByOrigin.get(origin) ??
      (this.probeCount < MAX_CONCURRENT_PROBES ? this.createProbeClient(origin) : this.defaultAgent);
    agent.dispatch(options, handler);
  }

  private createProbeClient(origin: string): Client {
    const client = new Client(origin, { ...this.options, keepAliveTimeout: PROBE_RESULT_TTL_MS });
    this.agentsByOrigin.set(origin, this.defaultAgent);
    this.probeCount++;
    return client.once('drain', () => void this.observeIdleConnection(origin, client));
  }

  private async observeIdleConnection(origin: string, client: Client): Promise<void> {
    const wasConnected = client.stats.connected;
    await sleep(this.timeouts.probeMs, undefined, { ref: false });
    // If the event loop was blocked, the timer fires before the server's close is read.
    await yieldToEventLoop();
    if (client.stats.connected) this.agentsByOrigin.set(origin, this.extendedAgent);
    // A request that failed says nothing about the timeout.
    else if (!wasConnected) this.agentsByOrigin.delete(origin);
    this.probeCount--;
    await client.close();
  }
}
