import { useStack } from '../support/stack.ts';
import { buildCallStep } from '../support/steps.ts';

const stack = useStack();

it('runs each of 10,000 independent steps once, far beyond the concurrency limit of their source', async () => {
  const steps = Array.from({ length: 10_000 }, (_, index) => buildCallStep(`s${index}`));

  const result = await stack.api.requestOk('POST', '/api/sagas', { steps }, { prefer: 'wait=280' });

  expect(result.status).toBe('succeeded');
  expect(stack.service.calls).toHaveLength(10_000);
}, 300_000);
