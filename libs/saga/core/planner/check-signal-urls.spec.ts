import { buildHttpStep, planSteps } from '../../../../test/support/saga-core.ts';

const buildSender = (id: string, signal = 'paid') =>
  buildHttpStep(id, { actionBody: { $from: `signalUrls.${signal}` } });
const buildWait = (id: string, signal = 'paid') => ({ id, operation: 'wait', signal });
const buildSubsaga = (id: string, ...steps: object[]) => ({ id, operation: 'subsaga', steps });
const buildPayment = (id: string, signal?: string) =>
  buildSubsaga(id, buildSender('send', signal), buildWait('wait', signal));

it.each([
  ['two subsagas', [buildPayment('a'), buildPayment('b')], '/steps/1/steps/0'],
  ['nested subsagas', [buildSubsaga('all', buildPayment('a'), buildPayment('b'))], '/steps/0/steps/1/steps/0'],
  ['the saga and a subsaga', [buildSender('send'), buildWait('wait'), buildPayment('a')], '/steps/2/steps/0'],
])('rejects one signal URL that %s each send and wait for', (_description, steps, pointer) => {
  expect(planSteps(steps).issues).toMatchObject([{ code: 'INVALID_REFERENCE', pointer: `${pointer}/actionBody` }]);
});

it.each([
  ['subsagas with different signals', [buildPayment('a'), buildPayment('b', 'shipped')]],
  ['two senders and one wait', [buildSender('first'), buildSubsaga('a', buildSender('second')), buildWait('wait')]],
  ['a second sender outside the subsaga that waits', [buildPayment('a'), buildSender('remind')]],
  ['one sender and two waits', [buildPayment('a'), buildSubsaga('b', buildWait('wait'))]],
])('accepts %s', (_description, steps) => {
  expect(planSteps(steps).issues).toEqual([]);
});
