import { findFreePort } from '../../support/free-port.ts';
import { buildCallStep } from '../../support/steps.ts';
import { waitUntil } from '../../support/wait-until.ts';
import {
  clickButton,
  clickDialogButton,
  expectAccessible,
  expectStatus,
  expectText,
  openView,
  page,
  stack,
} from './fixture.ts';

export function defineRepairTests() {
  beforeAll(() => page.goto('/'));

  it('retries and cancels all that match, and reruns a saga', async () => {
    const request = { onFailure: 'pause', steps: [buildCallStep('charge')] };
    const runBulkAction = async (label: string, expectedMatches: string, expectedResult: string) => {
      await clickButton(label);
      await expectText(`This applies to ${expectedMatches}.`, 'dialog');
      await clickDialogButton(label);
      await expectText(expectedResult, 'dialog');
    };
    stack.service.on('/charge', { status: 402 });
    for (const batch of ['a', 'b']) await stack.api.run({ ...request, sagaId: `paused-${batch}`, labels: { batch } });

    await openView('/sagas/paused-a');
    await page.getByRole('link', { name: 'batch:a' }).click();
    await runBulkAction('Cancel all', '1 unfinished saga', '“Cancel” was applied to 1 of 1 unfinished saga.');
    await expectAccessible();
    await clickDialogButton('Done');
    stack.service.on('/charge', { status: 200 });
    await openView('/gaps?reason=step_failed');
    await runBulkAction('Retry all', '1 gap', '“Retry” was applied to 1 of 1 gap.');
    await clickDialogButton('Done');
    await openView('/sagas/paused-a');
    await clickButton('Rerun');
    await clickDialogButton('Rerun');

    await expectText('rerun of paused-a');
    await expectStatus('Succeeded');
    expect((await stack.api.waitUntilInactive('paused-b')).status).toBe('succeeded');
  });

  it("shows a trigger's error, pauses the trigger, and keeps it in an edited version", async () => {
    const path = '/api/saga-definitions/triggered';
    const connectionStringTemplate = `amqp://127.0.0.1:${await findFreePort()}`;
    await stack.api.requestOk('POST', '/api/datasources', { name: 'events', type: 'Queue', connectionStringTemplate });
    const trigger = { dataSource: 'events', queue: 'orders', sagaId: { $from: 'parameters.id' } };
    await stack.api.requestOk('PUT', path, { steps: [{ id: 'pause', operation: 'wait', durationMs: 1 }], trigger });
    await waitUntil(async () => expect((await stack.api.requestOk('GET', path)).lastError).toBeDefined());
    await openView('/definitions/triggered');
    await expectText('Cannot connect to RabbitMQ');

    await clickButton('Pause trigger');
    await clickDialogButton('Pause');
    await expectText('The queue orders of events (paused)');
    await page.getByRole('link', { name: 'Edit', exact: true }).click();
    await clickButton('Save a new version');
    await page.getByRole('textbox', { name: 'Trigger queue' }).fill('returns');
    await clickDialogButton('Save');

    await expectText('The queue returns of events (paused)');
    expect((await stack.api.requestOk('GET', path)).trigger).toEqual({ ...trigger, queue: 'returns', paused: true });
    await stack.api.requestOk('DELETE', path);
    await stack.api.requestOk('DELETE', '/api/datasources/events');
  });

  it('erases a finished saga', async () => {
    await stack.api.run({ sagaId: 'to-erase', steps: [{ id: 'copy', operation: 'compute', value: 1 }] });
    await openView('/sagas/to-erase');

    await clickButton('Erase');
    await clickDialogButton('Erase');

    await page.getByRole('row', { name: /to-erase.*Erased/ }).waitFor();
    expect((await stack.api.get('/api/sagas/to-erase')).body.code).toBe('SAGA_ERASED');
  });

  it('pauses and resumes a schedule', async () => {
    const path = '/api/saga-definitions/yearly';
    const schedule = { cron: '0 0 1 1 *', overlap: 'skip' };
    await stack.api.requestOk('PUT', path, { steps: [{ id: 'pause', operation: 'wait', durationMs: 1 }], schedule });
    await openView('/definitions/yearly');
    await expectText('Skipped');

    await clickButton('Pause schedule');
    await clickDialogButton('Pause');
    await expectText(/^Paused$/);
    expect((await stack.api.requestOk('GET', path)).schedule).toEqual({ ...schedule, paused: true });
    await clickButton('Resume schedule');
    await clickDialogButton('Resume');

    await expectText('Pause schedule');
    expect((await stack.api.requestOk('GET', path)).schedule).toEqual(schedule);
    await stack.api.requestOk('DELETE', path);
  });
}
