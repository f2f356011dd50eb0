import { PassThrough } from 'node:stream';
import { jest } from '@jest/globals';
import { LivenessMonitor, type ProbeResult } from './liveness-monitor.ts';

beforeEach(() => void jest.useFakeTimers({ doNotFake: ['nextTick'] }));
afterEach(() => void jest.useRealTimers());

/** Monitors a socket with one pending request. The last of `probeResults` repeats. */
function monitorRequest(probeResults: (ProbeResult | Error)[], requestBytes = 100) {
  const socket = Object.assign(new PassThrough().resume(), { bytesWritten: requestBytes, setKeepAlive() {} });
  new LivenessMonitor(socket as any, {
    isAwaitingResponse: () => true,
    onSilentPeer: () => socket.destroy(),
    async probe() {
      const result = probeResults.length > 1 ? probeResults.shift()! : probeResults[0]!;
      if (result instanceof Error) throw result;
      return result;
    },
  });
  return socket;
}

async function measureSecondsUntilClosed(socket: PassThrough, onSecond = () => {}) {
  for (let seconds = 1; seconds <= 60; seconds++) {
    await jest.advanceTimersByTimeAsync(1000);
    if (socket.destroyed) return seconds;
    onSecond();
  }
  return Infinity;
}

it.each<[(ProbeResult | Error)[], number]>([
  [['lost'], 5],
  [['running', 'lost'], 10],
  [['lost', 'running'], Infinity],
  [['lost', 'unknown', 'lost', 'unknown'], Infinity],
  [[new Error('too many connections')], Infinity],
])('with the probe results %p, closes the connection after %d s', async (probeResults, expectedSeconds) => {
  expect(await measureSecondsUntilClosed(monitorRequest(probeResults))).toBe(expectedSeconds);
});

it('allows time for uploading a large request', async () => {
  expect(await measureSecondsUntilClosed(monitorRequest(['lost'], 1024 * 1024))).toBe(13);
});

it('keeps a connection that is paused by backpressure', async () => {
  expect(await measureSecondsUntilClosed(monitorRequest(['lost']).pause())).toBe(Infinity);
});

it('keeps a connection whose response is still arriving', async () => {
  const socket = monitorRequest(['lost']);

  expect(await measureSecondsUntilClosed(socket, () => void socket.emit('data', Buffer.of(0)))).toBe(Infinity);
});
