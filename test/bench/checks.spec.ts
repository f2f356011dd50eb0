import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { CHECKOUT_WORKLOAD } from './checkout-workload.ts';
import { runLoad, type LoadOptions } from './load.ts';
import { checkEffects, computePercentile } from './measure.ts';
import { WORKLOADS } from './workloads.ts';

describe('the load generator', () => {
  // Pads the echoed body, so that a response spans several socket reads.
  const echoServer = createServer((request, response) =>
    request.once('data', (body) => response.end(String(body).padEnd(200_000))),
  );
  beforeAll(() => once(echoServer.listen(0, '127.0.0.1'), 'listening'));
  afterAll(() => once(echoServer.close(), 'close'));

  const sendRequests = (isExpectedResponse: LoadOptions['isExpectedResponse']) =>
    runLoad(
      { port: (echoServer.address() as AddressInfo).port, path: '/' },
      { callerCount: 4, shouldContinue: (sentCount) => sentCount < 50, buildBody: String, isExpectedResponse },
    );

  it('reads every response and records its latency', async () => {
    const receivedIndexes = new Set<number>();

    const { latenciesMs } = await sendRequests(
      (status, body, requestIndex) =>
        status === 200 && Number(body) === requestIndex && receivedIndexes.add(requestIndex).size > 0,
    );

    expect([latenciesMs.length, receivedIndexes.size]).toEqual([50, 50]);
  });

  it('rejects on the first unexpected response', async () => {
    await expect(sendRequests((_, body) => Number(body) !== 37)).rejects.toThrow('Unexpected response: 200 37');
  });
});

it('throws unless the effect counts match the number of completed sagas exactly', () => {
  const rest3 = WORKLOADS.find(({ name }) => name === 'rest3')!;
  const createCheck = (countsAfter: Record<string, number>) => () =>
    checkEffects(rest3, { firstRequestNumber: 0, sagaCount: 2 }, { '/do': 10 }, countsAfter);

  expect(createCheck({ '/do': 16 })).not.toThrow();
  expect(createCheck({ '/do': 17 })).toThrow('2 rest3 sagas added 7 to "/do"; expected 6.');
  expect(createCheck({ '/do': 16, '/undo': 1 })).toThrow('1 to "/undo"; expected 0');
});

it('expects no write to remain of a checkout whose card is declined', () => {
  const createCheck = (countsAfter: Record<string, number>) => () =>
    checkEffects(CHECKOUT_WORKLOAD, { firstRequestNumber: 9, sagaCount: 1 }, {}, countsAfter);

  expect(createCheck({ '/charge': 1, invoices: 0 })).not.toThrow();
  expect(createCheck({ '/charge': 1, invoices: 1 })).toThrow('1 to "invoices"; expected 0');
});

it('computes the median of an odd and of an even number of values', () => {
  expect([computePercentile([10, 2, 3], 50), computePercentile([10, 2, 3, 4], 50)]).toEqual([3, 3.5]);
});
