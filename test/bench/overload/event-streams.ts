import assert from 'node:assert/strict';
import { once } from 'node:events';
import { get, type IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { ADMIN_KEY } from '../../support/fabric.ts';
import { readCpuMicroseconds } from '../usage.ts';
import type { Environment } from './environment.ts';

const MEASURED_SAGA_COUNT = 1000;
/** A new stream reads its log again a few times within this period. */
const WARM_UP_MS = 16_000;
const IDLE_MS = 15_000;
/** One process on loopback has about 28,000 ephemeral ports for each source address. */
const STREAMS_PER_ADDRESS = 10_000;

export async function runEventStreams({ node, api, post, submitSagas }: Environment, scale: number) {
  const streamCount = 3000 * scale;
  const waitSteps = [{ id: 'wait', operation: 'wait', signal: 'go' }];
  await submitSagas(streamCount, (index) => ({ sagaId: `idle-${index}`, steps: waitSteps }));
  const body = JSON.stringify({
    steps: [{ id: 'call', operation: 'restcall', dataSource: 'sink', actionUrl: '/call' }],
  });
  const measureCpuMs = async (operation: () => Promise<unknown>) => {
    const cpuMicrosecondsBefore = readCpuMicroseconds([node.pid]);
    await operation();
    return (readCpuMicroseconds([node.pid]) - cpuMicrosecondsBefore) / 1000;
  };
  const runSagas = () => pLimit(16).map(Array(MEASURED_SAGA_COUNT).keys(), () => post('/api/sagas', body));
  const streams: IncomingMessage[] = [];
  const measureWithStreams = async (count: number) => {
    const indexes = [...Array(count).keys()].slice(streams.length);
    const responses = await pLimit(50).map(indexes, (index) => openEventStream(node.url, index));
    streams.push(...responses.filter((response) => response !== undefined));
    await sleep(WARM_UP_MS);
    const idlePercent = (100 * (await measureCpuMs(() => sleep(IDLE_MS)))) / IDLE_MS;
    const sagaCpuMs = await measureCpuMs(runSagas);
    return `with ${streams.length} open streams of ${count} requested, the idle node uses ${idlePercent.toFixed(1)}% of a core, and ${MEASURED_SAGA_COUNT} sagas take ${sagaCpuMs} ms of CPU`;
  };

  await runSagas();
  const lines = [await measureWithStreams(300), await measureWithStreams(streamCount)];

  await api.requestOk('POST', '/api/sagas/idle-0/signals/go');
  assert.match(await text(streams[0]!), /saga_succeeded/);
  for (const stream of streams) stream.destroy();
  return lines.join('; ');
}

/** Returns undefined if the node responds with 503. */
export async function openEventStream(url: string, index: number) {
  const request = get(`${url}/api/sagas/idle-${index}/events`, {
    headers: { authorization: `Bearer ${ADMIN_KEY}`, accept: 'text/event-stream' },
    localAddress: `127.0.0.${1 + Math.floor(index / STREAMS_PER_ADDRESS)}`,
    agent: false,
  });
  const [response] = (await once(request, 'response')) as [IncomingMessage];
  if (response.statusCode === 503) return void response.resume();
  assert.equal(response.statusCode, 200);
  return response;
}
