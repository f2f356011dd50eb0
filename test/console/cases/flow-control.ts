import { buildCallStep } from '../../support/steps.ts';
import { clickButton, clickDialogButton, expectStatus, expectText, openView, page, stack } from './fixture.ts';

export function defineFlowControlTests() {
  it('pauses and resumes a source, and shows the locks and what each saga waits for', async () => {
    await openView('/sources/service');
    await clickButton('Pause');
    await expectText(/^Paused$/);
    // Reading the source also makes the submitting node load a pause that the other node has stored.
    expect((await stack.api.requestOk('GET', '/api/datasources/service')).isActive).toBe(false);
    for (const sagaId of ['holder', 'waiter'])
      await stack.api.submit({ sagaId, locks: ['copy:1'], steps: [buildCallStep('rent')] });

    await openView('/locks');
    const row = page.getByRole('row', { name: /^copy:1/ });
    await row.waitFor();
    expect(await row.getByRole('cell').allTextContents()).toEqual(['copy:1', 'holder', '1']);
    await row.getByRole('link', { name: 'holder' }).click();
    await expectText('It is waiting for the paused source "service".');
    await openView('/sagas/waiter');
    await expectText('It is waiting for the lock "copy:1".');

    await openView('/sources/service');
    await clickButton('Resume');
    await page.getByRole('button', { name: 'Pause' }).waitFor();
    await openView('/sagas/waiter');
    await expectStatus('Succeeded');
  });

  it('lists the pause and the resumption in the audit entries', async () => {
    await openView('/audit?target=service');
    await page.getByRole('row', { name: /^Source created/ }).waitFor();

    await page.getByLabel('Action').selectOption('Source updated');

    await page.getByRole('row', { name: /^Source created/ }).waitFor({ state: 'detached' });
    expect(await page.getByRole('row', { name: /^Source updated service isActive/ }).count()).toBe(2);
  });

  it("shows a definition's settings and its document, and saves the team of its automatic runs", async () => {
    const path = '/api/saga-definitions/settings';
    const settings = { locks: ['copy:3'], onFailure: 'pause', sensitive: ['parameters.card'], retentionDays: 7 };
    await stack.api.requestOk('PUT', path, {
      steps: [buildCallStep('rent')],
      schedule: { cron: '0 3 1 1 *' },
      ...settings,
    });
    await openView('/editor?definition=settings');
    await clickButton('Save a new version');
    await page.getByLabel('Team', { exact: true }).fill('finance');

    await clickDialogButton('Save');

    for (const text of ['finance', 'copy:3', 'Pauses, and undoes nothing', 'parameters.card', '7 days'])
      await expectText(text, 'main dd');
    await openView('/export?tab=Definition');
    await expectText('"team": "finance"', 'pre');
    await stack.api.requestOk('DELETE', path);
  });

  it("keeps the locks and labels of a definition's run in its copy", async () => {
    const settings = { locks: ['copy:2'], labels: { orderId: '7' }, onFailure: 'pause' };
    await stack.api.requestOk('PUT', '/api/saga-definitions/rental', { steps: [buildCallStep('rent')] });
    await stack.api.run({ sagaId: 'locked-run', definition: 'rental', ...settings });
    await openView('/editor?copy=locked-run');
    await expectText('A copy of locked-run, which will run under a new id.');
    const submission = page.waitForRequest(
      (request) => request.url().endsWith('/api/sagas') && request.method() === 'POST',
    );

    await clickButton('Run');

    expect((await submission).postDataJSON()).toMatchObject({ definition: 'rental', ...settings });
    await expectStatus('Succeeded');
    await stack.api.requestOk('DELETE', '/api/saga-definitions/rental');
  });
}
