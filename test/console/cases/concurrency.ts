import { ADMIN_KEY } from '../../support/fabric.ts';
import { buildCallStep, chainSteps } from '../../support/steps.ts';
import { buildSagaWithoutCompensation, createConflictGap } from '../shop.ts';
import {
  browser,
  clickButton,
  clickDialogButton,
  expectStatus,
  expectText,
  holdRequests,
  openView,
  page,
  setEditorText,
  shop,
  stack,
} from './fixture.ts';

export function defineConcurrencyTests() {
  const doubleClick = (name: string) => page.getByRole('button', { name, exact: true }).last().dblclick();
  const readPrice = async () => (await shop.sql("SELECT price FROM stock WHERE sku = 'KIWI-JAM'"))[0].price;
  const buildWaitStep = (signal: string) => ({ id: signal, operation: 'wait', signal });

  it('sends the chosen signal, and shows the first one if it was already received', async () => {
    const sagaId = await stack.api.submit({ steps: chainSteps(buildWaitStep('manager'), buildWaitStep('cfo')) });
    await openView(`/sagas/${sagaId}`);
    await clickButton('Signal');
    await page.getByLabel('Body').fill('{"approved": false}');
    const first = await stack.api.requestOk('POST', `/api/sagas/${sagaId}/signals/manager`, { approved: true });
    await page.locator('.graph-node', { hasText: 'cfo' }).getByText('Waiting').waitFor();

    await clickDialogButton('Send');

    await expectText(/“manager” was already received from “.+”, with the body {"approved":true}/, 'dialog');
    expect(first).not.toHaveProperty('isSignalIgnored');
    expect((await stack.api.getSaga(sagaId)).steps[1].status).toBe('waiting');
  });

  it("offers the fields that a saga reads from a signal's body", async () => {
    const steps = chainSteps(
      buildWaitStep('decision'),
      buildCallStep('decided', { actionBody: { ok: { $from: 'steps.decision.body.approved' } } }),
    );
    await openView(`/sagas/${await stack.api.submit({ steps })}`);
    await clickButton('Signal');

    await page.getByLabel('approved').and(page.locator('[required]')).fill('true');
    await clickDialogButton('Send');

    await expectStatus('Succeeded');
    expect(stack.service.listCalls('/decided')).toMatchObject([{ body: '{"ok":true}' }]);
  });

  it('runs a saga and creates a key once on a double click', async () => {
    await openView('/editor');
    await setEditorText('Saga as JSON', JSON.stringify({ name: 'doubled', steps: [buildCallStep('doubled')] }));
    await doubleClick('Run');
    await expectStatus('Succeeded');
    await openView('/keys?form=add');
    await page.getByLabel('Name', { exact: true }).fill('doubled');
    await page.getByRole('checkbox', { name: /^query/ }).check();
    await doubleClick('Create the key');
    await expectText('The new key for doubled');

    expect((await stack.api.requestOk('GET', '/api/sagas?name=doubled')).sagas).toHaveLength(1);
    const { keys } = await stack.api.requestOk('GET', '/api/keys');
    expect(keys.filter(({ name }: { name: string }) => name === 'doubled')).toHaveLength(1);
  });

  it('forces an undo only over the values that were shown', async () => {
    await shop.sql("UPDATE stock SET price = 4.25 WHERE sku = 'KIWI-JAM'");
    await createConflictGap('stale', stack.api, stack.service, shop.sql);
    await openView('/sagas/stale');
    const releaseRequests = await holdRequests('/api/sagas/stale/gaps/*');
    await clickButton('Force undo');

    await clickDialogButton('Force undo');
    await shop.sql("UPDATE stock SET price = 7 WHERE sku = 'KIWI-JAM'");
    await releaseRequests();

    await expectText('the rows have changed since they were shown', 'dialog');
    expect(await readPrice()).toBe('7.00');
    await clickDialogButton('Go back');
    await expectText(/^7$/, '.comparison');
    await clickButton('Force undo');
    await doubleClick('Force undo');
    await expectStatus('Compensated');
    expect(await readPrice()).toBe('4.25');
    expect(await page.getByRole('alert').count()).toBe(0);
  });

  it('names the further conflict that stops a forced undo', async () => {
    await shop.sql('CREATE TABLE order_notes (order_id integer REFERENCES orders ON DELETE CASCADE)');
    const payload = { customer: 'Noted', sku: 'KIWI-JAM', total: 1 };
    stack.service.on('/noted', async () => {
      await shop.sql(`UPDATE orders SET total = 2 WHERE customer = 'Noted';
        INSERT INTO order_notes SELECT id FROM orders WHERE customer = 'Noted'`);
      return { status: 409 };
    });
    const steps = chainSteps({ id: 'order', operation: 'insert', table: 'orders', payload }, buildCallStep('noted'));
    await openView(`/sagas/${(await stack.api.run({ steps })).sagaId}`);
    await clickButton('Force undo');

    await clickDialogButton('Force undo');

    await expectText(/the undo found another conflict\. .*order_notes/, 'dialog');
    await clickDialogButton('Go back');
    await expectText('order_notes', '.gap');
    await clickButton('Force undo');
    await clickDialogButton('Force undo');
    await expectStatus('Compensated');
    await shop.sql('DROP TABLE order_notes');
  });

  it('names the gap that another key repaired while a repair of several was open', async () => {
    const sagaIds = ['raced-1', 'raced-2', 'raced-3'];
    for (const sagaId of sagaIds) await stack.api.run(buildSagaWithoutCompensation(sagaId));
    await openView('/gaps');
    for (const sagaId of sagaIds) await page.getByLabel(`Select email of ${sagaId}`).check();
    await page.getByRole('group', { name: 'Repair the selected gaps' }).getByRole('button', { name: 'Accept' }).click();
    await stack.api.repairGap('raced-2', 'email', { action: 'accept' });

    await clickDialogButton('Accept');

    await page.getByLabel('Select email of raced-1').waitFor({ state: 'detached' });
    await expectText('1 of 3 were rejected. raced-2, email:', 'dialog');
  });

  it('filters gaps on the server, and shows no other gap in place of the selected one', async () => {
    await createConflictGap('buried', stack.api, stack.service, shop.sql);
    const email = buildCallStep('email', { compensationUrl: undefined, forEach: Array.from({ length: 60 }, () => 0) });
    await stack.api.run({ steps: chainSteps(email, { id: 'stop', operation: 'fail', message: 'Stop.' }) });

    await openView('/gaps?gap=default/reprice/buried');
    await expectText('The selected gap is not in this list.');
    await page.getByLabel('Reason').selectOption('conflict');
    await expectText('buried', '.gap');
    await page.reload();

    await expectText('buried', '.gap');
    expect(await page.locator('.gap-list').getByText('No compensation').count()).toBe(0);
  });

  it('signs out every tab, and says why a tab was signed out', async () => {
    const firstTab = await browser.openPage(ADMIN_KEY);
    const secondTab = await firstTab.context().newPage();
    for (const tab of [firstTab, secondTab]) await tab.goto('/keys');
    await secondTab.getByRole('heading', { name: 'Keys' }).waitFor();

    await firstTab.getByRole('button', { name: 'Sign out' }).click();
    await secondTab.getByText('You signed out in another tab.').waitFor();

    const { id, key } = await stack.api.requestOk('POST', '/api/keys', { name: 'revoked', scopes: ['query'] });
    for (const tab of [firstTab, secondTab]) {
      await tab.getByLabel('API key').fill(key);
      await tab.keyboard.press('Enter');
      await tab.getByRole('link', { name: 'Query Log' }).waitFor();
    }
    await stack.api.requestOk('DELETE', `/api/keys/${id}`);
    await firstTab.getByRole('link', { name: 'Query Log' }).dispatchEvent('click');
    for (const tab of [firstTab, secondTab]) await tab.getByText('your key was revoked').waitFor();
    await firstTab.context().close();
  });
}
