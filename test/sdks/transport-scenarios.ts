import { findFreePort } from '../support/free-port.ts';
import { waitUntil } from '../support/wait-until.ts';
import { GATEWAY_FAULTS, respondWith } from './gateway.ts';
import { buildHttpStep, type ScenarioContext } from './scenario-context.ts';

/** Defines the tests of retries and gateway faults that each of the four SDKs must pass. */
export function defineTransportScenarios(getContext: () => ScenarioContext) {
  let { sdk, namePrefix, stack, gateway } = {} as ScenarioContext;
  beforeEach(() => void ({ sdk, namePrefix, stack, gateway } = getContext()));

  const createGatewaySdk = (settings = {}) => sdk.with({ url: gateway.url, ...settings });

  it('runs a saga once when its response is lost', async () => {
    gateway.injectFaults(GATEWAY_FAULTS.dropResponse);

    const result = await createGatewaySdk().call('sagas.run', { steps: [buildHttpStep('charge', '/charge')] });

    expect(result.success).toBe(true);
    expect(gateway.requests).toHaveLength(2);
    expect(stack.service.listCalls('/charge')).toHaveLength(1);
  });

  it('includes the saga id in the error when no response arrives', async () => {
    gateway.injectFaults(GATEWAY_FAULTS.dropResponse);

    const error = await createGatewaySdk({ retries: 0 }).callExpectingError('sagas.run', {
      steps: [buildHttpStep('charge', '/charge')],
    });

    expect(error.kind).toBe('Transport');
    expect((await stack.api.getSaga(error.sagaId)).success).toBe(true);
  });

  it('polls for the result after a 202 response', async () => {
    const releaseResponse = stack.service.deferResponses('/slow');
    gateway.injectFaults(GATEWAY_FAULTS.expireWait);

    const resultPromise = createGatewaySdk().call('sagas.run', { steps: [buildHttpStep('slow', '/slow')] });
    await waitUntil(() => expect(gateway.requests.length).toBeGreaterThan(1));
    releaseResponse();

    expect((await resultPromise).status).toBe('succeeded');
  });

  it('keeps polling a saga after more failures than the retry limit', async () => {
    gateway.injectFaults(GATEWAY_FAULTS.expireWait, respondWith(502), GATEWAY_FAULTS.dropResponse);

    const result = await createGatewaySdk({ retries: 1 }).call('sagas.run', {
      steps: [buildHttpStep('charge', '/charge')],
    });

    expect(result.status).toBe('succeeded');
    expect(gateway.requests.length).toBeGreaterThan(3);
  });

  it('delays a retry by Retry-After', async () => {
    gateway.injectFaults(respondWith(503, { 'retry-after': '1' }));

    await createGatewaySdk().call('query', 'SELECT 1');

    expect(gateway.requests[1]!.receivedAtMs - gateway.requests[0]!.receivedAtMs).toBeGreaterThan(990);
  });

  it('does not retry a call that is not idempotent', async () => {
    gateway.injectFaults(GATEWAY_FAULTS.dropResponse);

    const error = await createGatewaySdk().callExpectingError('virtualTables.create', {
      name: `${namePrefix}_one`,
      sql: 'SELECT 1 AS n',
    });

    expect(error.kind).toBe('Transport');
    expect(gateway.requests).toHaveLength(1);
  });

  it.each([502, 307])("reports a gateway's %i as an error, without following Location", async (status) => {
    gateway.injectFaults(respondWith(status, { location: gateway.url }));

    expect(await createGatewaySdk({ retries: 0 }).callExpectingError('query', 'SELECT 1')).toMatchObject({
      kind: 'Api',
      status,
    });
    expect(gateway.requests).toHaveLength(1);
  });

  it.each(['resetMidBody', 'truncateBody'] as const)('rejects a truncated result: %s', async (fault) => {
    gateway.injectFaults(GATEWAY_FAULTS[fault]);

    expect((await createGatewaySdk({ retries: 0 }).callExpectingError('query', 'SELECT * FROM orders')).kind).toBe(
      'Transport',
    );
  });

  it('includes the URL in the error when the server is unreachable', async () => {
    const url = `http://127.0.0.1:${await findFreePort()}`;

    const error = await sdk.with({ url, retries: 0 }).callExpectingError('query', 'SELECT 1');

    expect(error).toMatchObject({ kind: 'Transport', debugOutput: expect.stringContaining(url) });
  });
}
