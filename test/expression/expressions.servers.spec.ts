import { ExactNumber } from '#json';
import { getStepStatuses } from '../support/api.ts';
import { createSeededRandom } from '../support/seeded-random.ts';
import { type Database, useStack } from '../support/stack.ts';
import { createRandomExpression } from './inputs.ts';

const stack = useStack();
const buildExpression = (text: string) => ({ $cel: text });
let shop: Database;

beforeAll(async () => {
  shop = await stack.createDatabase('CREATE TABLE ledger (id bigint PRIMARY KEY, amount numeric, at timestamptz)');
  await stack.api.addDatabase('shop', shop.url);
});

it("keeps every digit and microsecond from parameters through rows to a definition's output", async () => {
  const row = {
    id: buildExpression('parameters.id + index'),
    amount: buildExpression('item * 3'),
    at: buildExpression('timestamp(parameters.at)'),
  };
  await stack.api.requestOk('PUT', '/api/saga-definitions/post', {
    steps: [
      { id: 'post', operation: 'insert', table: 'ledger', forEach: buildExpression('[1.1, 0.1 + 0.2]'), payload: row },
    ],
    output: buildExpression(
      '[steps.post.items[1].row.id, sum(steps.post.items.map(x, x.rows[0].amount)), steps.post.items[0].row.at]',
    ),
  });
  const parameters = { id: new ExactNumber('9007199254740993123'), at: '2030-01-31T10:00:00.123456+01:00' };

  const { sagaId, output } = await stack.api.run({ definition: 'post', parameters });

  expect(output).toEqual([new ExactNumber('9007199254740993124'), 4.2, '2030-01-31T09:00:00.123456Z']);
  expect((await stack.api.getSaga(sagaId)).output).toEqual(output);
});

it('sends the same compensation on each retry, and shows no expression of a header', async () => {
  stack.service.on('/undo', () => ({ status: stack.service.calls.length < 4 ? 503 : 200 }));
  const call = {
    id: 'call',
    operation: 'restcall',
    dataSource: 'service',
    actionUrl: '/do',
    actionHeaders: { 'x-token': buildExpression('"hunter" + string(2)') },
    actionBody: buildExpression('[now]'),
    compensationUrl: '/undo',
    compensationBody: buildExpression('[now]'),
    compensationRetry: { attempts: 5, backoffMs: 5 },
  };
  const stop = {
    id: 'stop',
    operation: 'fail',
    message: buildExpression('"Status " + string(steps.call.status) + "\\u0000"'),
  };

  const result = await stack.api.run({ steps: [call, stop] });

  expect([result.status, result.errorMessage]).toEqual(['compensated', 'Step "stop" failed: Status 200\ufffd']);
  const [action] = stack.service.calls;
  expect(action!.headers['x-token']).toBe('hunter2');
  expect(stack.service.calls.map(({ body }) => body)).toEqual(Array(4).fill(action!.body));
  for (const path of ['', '/submission', '/events', '/steps/call/input']) {
    const { status, text } = await stack.api.get(`/api/sagas/${result.sagaId}${path}`);
    expect([path, status, text.includes('hunter')]).toEqual([path, 200, false]);
  }
});

it('waits until a computed time', async () => {
  const result = await stack.api.run({
    steps: [
      { id: 'pause', operation: 'wait', until: buildExpression('saga.createdAt + duration("300ms")') },
      {
        id: 'check',
        operation: 'fail',
        when: 'outcomes.pause != "succeeded" || now - saga.createdAt < duration("300ms")',
        message: 'Early.',
      },
    ],
  });

  expect(getStepStatuses(result)).toEqual({ pause: 'succeeded', check: 'skipped' });
});

it('responds to 300 random expressions with a result or a 422', async () => {
  const random = createSeededRandom(2);
  const outcomes = new Set<string>();
  for (let run = 0; run < 300; run++) {
    // Reading `now` defers the evaluation from submission to run time.
    const value = buildExpression(
      `now == null ? 0 : cel.bind(list, [1, 2], cel.bind(x, "a", ${createRandomExpression(random)}))`,
    );
    const { status, body } = await stack.api.post('/api/sagas', { steps: [{ id: 'a', operation: 'compute', value }] });
    outcomes.add(status === 422 ? 'rejected' : body.status);
  }

  expect(outcomes).toEqual(new Set(['rejected', 'succeeded', 'compensated']));
});
