import type { Socket } from 'node:net';

/** What the server reports, on another connection, about a request that has had no response. */
export type ProbeResult = 'running' | 'lost' | 'unknown';

/** How a `LivenessMonitor` inspects and closes its connection. */
export interface LivenessOptions {
  readonly isAwaitingResponse: () => boolean;
  /** Must close the connection and reject its pending requests. */
  readonly onSilentPeer: (error: SilentPeerError) => void;
  /** Distinguishes a slow request from a lost request. If omitted, every request must get a prompt response. */
  readonly probe?: () => Promise<ProbeResult>;
  /** Sends a trivial request on an idle connection. */
  readonly sendHeartbeat?: () => void;
}

/** TCP keepalive starts after this idle time. Node.js then sends 10 probes, 1 s apart. */
export const KEEPALIVE_DELAY_MS = 10_000;
export const PROBE_TIMEOUT_MS = 5000;

/** Time is counted in ticks, so that a blocked event loop or a suspended process does not count as silence. */
const TICK_MS = 1000;
const HEARTBEAT_TICKS = 2;
const FIRST_PROBE_TICKS = 3;
/** A response may be in transit during a probe, so a second probe must confirm the first. */
const CONFIRMATION_TICKS = 2;
const REPEAT_PROBE_TICKS = 5;
/** The minimum expected upload rate. A server that is still receiving a request reports the request as not running. */
const MIN_UPLOAD_BYTES_PER_TICK = 128 * 1024;

export class SilentPeerError extends Error {
  readonly code = 'ETIMEDOUT';

  constructor() {
    super('The server stopped responding on this connection');
  }
}

/** Detects a connection that is open but no longer carries data, as after a failover. Stops when the socket closes. */
export class LivenessMonitor {
  /** Whether a request appears lost, pending confirmation. */
  isSuspect = false;
  private idleTicks = 0;
  private ticksWithoutResponse = 0;
  private nextProbeTick = FIRST_PROBE_TICKS;
  private receivedChunkCount = 0;
  private bytesWrittenAtLastResponse = 0;
  private isHeartbeatPending = false;
  private isProbing = false;

  constructor(
    private readonly socket: Socket,
    private readonly options: LivenessOptions,
  ) {
    const timer = setInterval(() => (socket.destroyed ? clearInterval(timer) : this.onTick()), TICK_MS).unref();
    socket.setKeepAlive(true, KEEPALIVE_DELAY_MS);
    // Runs before the client's own listener, which may write the next request.
    socket.prependListener('data', () => this.onData());
  }

  private onData(): void {
    this.receivedChunkCount++;
    this.bytesWrittenAtLastResponse = this.socket.bytesWritten;
    this.idleTicks = 0;
    this.isHeartbeatPending = false;
    this.resetResponseWait();
  }

  private resetResponseWait(): void {
    this.ticksWithoutResponse = 0;
    this.nextProbeTick = FIRST_PROBE_TICKS;
    this.isSuspect = false;
  }

  private onTick(): void {
    // A paused socket receives nothing because of our own backpressure.
    if (this.socket.isPaused()) return this.resetResponseWait();
    // The peer of a half-closed socket must close its side within the same time as it responds to a heartbeat.
    this.isHeartbeatPending ||= this.socket.writableEnded;
    if (this.isHeartbeatPending || this.options.isAwaitingResponse()) {
      const requestBytes = this.socket.bytesWritten - this.bytesWrittenAtLastResponse;
      const uploadTicks = this.isHeartbeatPending ? 0 : Math.floor(requestBytes / MIN_UPLOAD_BYTES_PER_TICK);
      if (++this.ticksWithoutResponse >= this.nextProbeTick + uploadTicks && !this.isProbing)
        void this.checkPendingRequest();
      return;
    }
    this.resetResponseWait();
    if (++this.idleTicks < HEARTBEAT_TICKS || !this.options.sendHeartbeat) return;
    this.options.sendHeartbeat();
    this.isHeartbeatPending = this.options.isAwaitingResponse();
  }

  private async checkPendingRequest(): Promise<void> {
    const { receivedChunkCount, ticksWithoutResponse } = this;
    const probe = this.isHeartbeatPending ? undefined : this.options.probe;
    this.isProbing = true;
    const result = probe ? await probe().catch((): ProbeResult => 'unknown') : 'lost';
    this.isProbing = false;
    if (receivedChunkCount !== this.receivedChunkCount || this.socket.destroyed) return;
    if (result === 'lost' && this.isSuspect) return this.options.onSilentPeer(new SilentPeerError());
    this.isSuspect = result === 'lost';
    const probeTicks = this.ticksWithoutResponse - ticksWithoutResponse;
    this.nextProbeTick += probeTicks + (this.isSuspect ? CONFIRMATION_TICKS : REPEAT_PROBE_TICKS);
  }
}
