import { buildHttpStep, buildInsertStep, planSteps } from '../../../../test/support/saga-core.ts';

const OWN_ID = { $from: 'steps.a.row.id' };
const OWN_BODY = { $from: 'steps.a.body' };
const WAIT_STEP = { id: 'b', operation: 'wait', durationMs: 1 };

it('plans an insert with an automatic undo', () => {
  expect(planSteps([buildInsertStep('a')]).plan).toEqual([
    {
      source: 'shop',
      table: 'Orders',
      tableAndKeyColumns: ['orders', 'id'],
      guarantee: 'exactly_once',
      compensation: 'automatic',
      dependencyIndexes: [],
    },
  ]);
});

it.each([
  [{}, 'at_most_once', 'none'],
  [{ actionMethod: 'GET' }, 'idempotent', 'not_needed'],
  [{ actionMethod: 'PUT', compensationUrl: '/undo' }, 'idempotent', 'restcall'],
])('plans a restcall with %j as %s, with compensation %s', (fields, guarantee, compensation) => {
  expect(planSteps([buildHttpStep('a', fields)]).plan).toEqual([
    { source: 'api', guarantee, compensation, dependencyIndexes: [] },
  ]);
});

it('derives dependencies from dependsOn, when, unused parameters and the compensation', () => {
  const lastStep = buildHttpStep('last', {
    compensationUrl: '/undo',
    compensationBody: { $from: 'steps.a.body' },
    parameters: { unused: { $from: 'steps.b.body' } },
    when: { 'steps.c.status': 200 },
    dependsOn: ['d'],
  });

  const { plan } = planSteps([...['a', 'b', 'c', 'd', 'e'].map((id) => buildHttpStep(id)), lastStep]);

  expect(plan[5]!.dependencyIndexes).toEqual([3, 2, 1, 0]);
});

it.each([
  ['a compensation body', buildHttpStep('a', { compensationUrl: '/undo', compensationBody: OWN_BODY }), true],
  ['a URL placeholder', buildHttpStep('a', { compensationUrl: '/{id}', parameters: { id: OWN_BODY } }), true],
  ['an SQL parameter', buildInsertStep('a', { compensationSql: 'undo @id', parameters: { id: OWN_ID } }), true],
  ['an unused parameter', buildInsertStep('a', { compensationSql: 'undo', parameters: { id: OWN_ID } }), undefined],
])('sets undoNeedsOutput by the use of its own output in %s', (_, step, expected) => {
  const { plan, issues } = planSteps([step]);

  expect([plan[0]!.undoNeedsOutput, issues]).toEqual([expected, []]);
});

it.each([
  ['DEPENDENCY_CYCLE', '/actionBody', buildHttpStep('a', { actionBody: OWN_BODY })],
  ['DEPENDENCY_CYCLE', '/parameters/id', buildHttpStep('a', { actionUrl: '/{id}', parameters: { id: OWN_BODY } })],
  ['UNKNOWN_DEPENDENCY', '/payload/total', buildInsertStep('a', { payload: { total: { $from: 'steps.x.body' } } })],
  ['INVALID_REFERENCE', '/actionBody/0', buildHttpStep('a', { actionBody: [{ $from: 'steps.b.rows' }] })],
  ['INVALID_REFERENCE', '/actionBody', buildHttpStep('a', { actionBody: { $from: 'item' } })],
  ['INVALID_REFERENCE', '/actionBody', buildHttpStep('a', { forEach: [{}], actionBody: { $from: 'item.id' } })],
  ['INVALID_REFERENCE', '/actionBody', buildHttpStep('a', { actionBody: { $form: 'steps.b.body' } })],
  ['UNKNOWN_COLUMN', '/payload/price', buildInsertStep('a', { payload: { price: 1 } })],
  ['UNKNOWN_PARAMETER', '/actionUrl', buildHttpStep('a', { actionUrl: '/{id}' })],
  ['INVALID_FIELD', '/compensationBody', buildHttpStep('a', { compensationBody: 1 })],
  ['INVALID_FIELD', '/signal', { id: 'a', operation: 'wait' }],
])('reports %s at %s (case %#)', (code, pointer, step) => {
  const { issues } = planSteps([step, WAIT_STEP]);

  expect(issues.map((issue) => [issue.code, issue.pointer])).toEqual([[code, `/steps/0${pointer}`]]);
});

it('does not require the parameters of a step that is certain to be skipped', () => {
  const step = buildHttpStep('a', { actionUrl: '/{id}', when: { 'parameters.isEnabled': true } });

  expect(planSteps([step], { isEnabled: false }).issues).toEqual([]);
});
