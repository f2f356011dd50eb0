import { buildCallStep, chainSteps } from '../../support/steps.ts';
import { buildReference, stack, buildWaitStep } from './environment.ts';

it.each<[string, string, object[], object?]>([
  ['INVALID_PIVOT', '/steps/1/dependsOn', [buildCallStep('a', { pivot: true }), buildCallStep('b')]],
  [
    'INVALID_PIVOT',
    '/steps/1/pivot',
    chainSteps(buildCallStep('a', { pivot: true }), buildCallStep('b', { pivot: true })),
  ],
  ['INVALID_PIVOT', '/steps/0/pivot', [buildCallStep('a', { pivot: true, optional: true })]],
  ['INVALID_FIELD', '/steps/0/signal', [buildWaitStep('a', {})]],
  ['INVALID_FIELD', '/steps/0/signal', [buildWaitStep('a', { signal: 'go', durationMs: 1 })]],
  ['INVALID_FIELD', '/steps/0/forEach', [buildWaitStep('a', { signal: 'go', forEach: [1] })]],
  ['INVALID_FIELD', '/steps/0/concurrency', [buildCallStep('a', { concurrency: 2 })]],
  ['INVALID_FIELD', '/steps/0/forEach', [buildCallStep('a', { forEach: buildReference('parameters.text') })]],
  ['LIMIT_EXCEEDED', '/steps/1/forEach', ['a', 'b'].map((id) => buildCallStep(id, { forEach: Array(25).fill(1) }))],
  ['INVALID_REFERENCE', '/steps/0/actionBody', [buildCallStep('a', { actionBody: buildReference('item') })]],
  ['INVALID_REFERENCE', '/steps/0/forEach', [buildCallStep('a', { forEach: buildReference('item.list') })]],
  [
    'INVALID_REFERENCE',
    '/steps/0/actionBody',
    [buildCallStep('a', { forEach: [{ x: 1 }, {}], actionBody: buildReference('item.x') })],
  ],
  [
    'INVALID_REFERENCE',
    '/steps/1/actionBody',
    [buildCallStep('a', { forEach: [1] }), buildCallStep('b', { actionBody: buildReference('steps.a.body') })],
  ],
  ['INVALID_REFERENCE', '/steps/0/when/total', [buildCallStep('a', { when: { total: 1 } })]],
  ['UNKNOWN_PARAMETER', '/steps/0/when/parameters.x', [buildCallStep('a', { when: { 'parameters.x': 1 } })]],
  ['INVALID_FIELD', '/steps/0/when/parameters.text', [buildCallStep('a', { when: { 'parameters.text': { $gt: 1 } } })]],
  ['INVALID_FIELD', '/startAt', [buildCallStep('a')], { startAt: 'tomorrow' }],
  ['INVALID_FIELD', '/startAt', [buildCallStep('a')], { startAt: '2030-02-30T09:00:00Z' }],
  ['INVALID_FIELD', '/startAt', [buildCallStep('a')], { startAt: '2030-012' }],
  ['INVALID_FIELD', '/webhookUrl', [buildCallStep('a')], { webhookUrl: 'http://user:secret@127.0.0.1/hook' }],
  ['INVALID_FIELD', '/webhookUrl', [buildCallStep('a')], { webhookUrl: 'http://127.0.0.1/hook-with-no-secret-set' }],
])('rejects with %s at %s (%#)', async (code, pointer, steps, fields = {}) => {
  const { status, body } = await stack.api.post('/api/sagas', { parameters: { text: 'a' }, steps, ...fields });

  expect({ status, code: body.code, pointers: body.errors.map((error: any) => error.pointer) }).toEqual({
    status: 422,
    code,
    pointers: [pointer],
  });
  expect(stack.service.calls).toEqual([]);
});
