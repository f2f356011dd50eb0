import type { Route } from 'playwright-core';
import { getStepStatuses } from '../../support/api.ts';
import { waitUntil } from '../../support/wait-until.ts';
import { buildCallStep, buildRejectedStep, chainSteps } from '../../support/steps.ts';
import { waitUntilLoaded } from '../browser.ts';
import { buildCheckoutSaga, createConflictGap, buildSagaWithoutCompensation } from '../shop.ts';
import {
  expectStatus,
  expectText,
  model,
  openView,
  page,
  clickButton,
  shop,
  stack,
  clickDialogButton,
  setEditorText,
} from './fixture.ts';

export function defineSagaTests() {
  const readPrice = async () => (await shop.sql("SELECT price FROM stock WHERE sku = 'KIWI-JAM'"))[0].price;
  const getStepNode = (id: string) =>
    page.getByRole('group', { name: 'Steps' }).getByRole('button', { name: new RegExp(`^${id}`) });
  const expectStepText = (id: string, text: string) => getStepNode(id).getByText(text, { exact: true }).waitFor();

  it('plans a saga, runs it, and shows its failure and compensation in real time', async () => {
    const initialDump = await shop.dump();
    const respondToShipCall = stack.service.deferResponses('/ship');
    const respondToRefundCall = stack.service.deferResponses('/charge/undo');
    await openView('/editor');
    await setEditorText('Saga as JSON', JSON.stringify(buildCheckoutSaga('live')).replace('"stock"', '"stok"'));
    await expectText('Did you mean "stock"?');
    expect((await page.locator('.cm-lintRange-error').allTextContents()).join('')).toBe('"table":"stok"');
    await setEditorText('Saga as JSON', JSON.stringify(buildCheckoutSaga('live')));
    await expectText('Outcome unknown');

    await clickButton('Run');
    await expectStepText('ship', 'Running');
    await expectStepText('charge', 'Succeeded');
    respondToShipCall({ status: 422 });
    await expectStatus('Compensating');
    await expectStepText('charge', 'Undoing');
    await expectStepText('order', 'Succeeded');
    respondToRefundCall();
    await expectStatus('Compensated');
    await expectStepText('order', 'Undone');

    await expectText('"order": 1', '[aria-label="Step ship"] pre');
    await expectText('returned status 422', '[aria-label="Step ship"]');
    expect(await shop.dump()).toEqual(initialDump);
  });

  it("tests a saga's compensations, and names the row that is not restored", async () => {
    await stack.api.requestOk('PUT', '/api/datasources/shop', { options: { allowTests: true } });
    const price = await readPrice();
    const reprice = {
      id: 'reprice',
      operation: 'update',
      table: 'stock',
      setClauses: { price: 77 },
      filter: { sku: 'KIWI-JAM' },
      compensation: 'none',
    };
    await openView('/editor');
    await setEditorText(
      'Saga as JSON',
      JSON.stringify({ steps: [buildCallStep('pay'), { ...reprice, dependsOn: ['pay'] }] }),
    );

    await clickButton('Test');
    await page.getByLabel('Stubs').fill('{ "pay": {} }');
    await clickDialogButton('Run the test');

    await expectText('Failed: 1 of 3 runs');
    await expectText(`stock {"sku":"KIWI-JAM"}: price was ${Number(price)}, is 77`);
    await shop.sql("UPDATE stock SET price = $1 WHERE sku = 'KIWI-JAM'", [price]);
  });

  it('shows the original, written and current values of a conflict, and repairs it', async () => {
    await createConflictGap('conflict', stack.api, stack.service, shop.sql);
    await openView('/gaps');

    const row = page.getByRole('row', { name: /^price/ });
    await row.waitFor();
    expect(await row.getByRole('cell').allTextContents()).toEqual(['4.25', '5', '6']);
    await clickButton('Force undo');
    await page.getByLabel('Note').fill('The price 6 was a typo.');
    await clickDialogButton('Force undo');

    await expectText('No open gaps');
    expect(await readPrice()).toBe('4.25');
    await openView('/sagas/conflict?tab=history');
    await expectStatus('Compensated');
    await expectText('The price 6 was a typo.');
  });

  it('stops the retries of an undo, which opens its gap', async () => {
    const charge = buildCallStep('charge', {
      compensationUrl: '/status/429',
      compensationRetry: { backoffMs: 600_000 },
    });
    const sagaId = await stack.api.submit({ steps: chainSteps(charge, buildRejectedStep()) });
    await openView(`/sagas/${sagaId}`);
    await getStepNode('charge').click();

    await clickButton('Stop retrying');
    await clickDialogButton('Stop retrying');

    await expectStatus('Needs attention');
    await expectText('The retries were stopped by');
    // Later tests list all open gaps.
    await stack.api.repairGap(sagaId, 'charge', { action: 'accept' });
  });

  it('repairs gaps in bulk', async () => {
    for (const sagaId of ['one', 'two', 'three']) await stack.api.run(buildSagaWithoutCompensation(sagaId));
    await openView('/gaps');

    await page.getByLabel('Select email of two').waitFor();
    await page.getByLabel('Select all').check();
    await page.getByLabel('Select email of two').uncheck();
    await page.getByRole('group', { name: 'Repair the selected gaps' }).getByRole('button', { name: 'Accept' }).click();
    await clickDialogButton('Accept');

    await expectText('The repair of 2 gaps');
    expect((await stack.api.requestOk('GET', '/api/gaps')).gaps).toMatchObject([{ sagaId: 'two' }]);
  });

  it('signals a saga, copies it as new, and cancels the copy', async () => {
    const steps = chainSteps(buildCallStep('request'), { id: 'approval', operation: 'wait', signal: 'approved' });
    await openView(`/sagas/${await stack.api.submit({ steps })}`);
    await clickButton('Signal');
    await page.getByLabel('Body').fill('{"by": "Ada"}');
    await clickDialogButton('Send');
    await expectStatus('Succeeded');
    await getStepNode('approval').click();
    await expectText('"Ada"');

    await page.getByRole('link', { name: 'Copy as new' }).click();
    await expectText('Possible gaps');
    await clickButton('Run');
    await expectStepText('approval', 'Waiting');
    await clickButton('Cancel');
    await clickDialogButton('Cancel the saga');
    await expectStepText('request', 'Undone');
  });

  it('does not send a masked header when a copy is run', async () => {
    await stack.api.run({
      sagaId: 'secret',
      steps: [buildCallStep('pay', { actionHeaders: { 'X-Token': 'never shown' } })],
    });
    await openView('/editor?copy=secret');

    await clickButton('Run');

    await expectText('The header "X-Token" is masked.');
    expect(stack.service.listCalls('/pay')).toHaveLength(1);
  });

  it('plans a definition whose header and webhook are masked', async () => {
    const steps = [buildCallStep('bill', { actionHeaders: { 'X-Token': 'never shown' } })];
    await stack.api.requestOk('PUT', '/api/saga-definitions/with-webhook', {
      steps,
      webhookUrl: `${stack.service.url}/hook`,
    });

    await openView('/editor?definition=with-webhook');

    await expectText('Possible gaps');
    await expectText('Re-enter the masked values');
    await stack.api.requestOk('DELETE', '/api/saga-definitions/with-webhook');
  });

  it('runs a saga once when Run is clicked again after a lost response', async () => {
    const dropResponse = (route: Route) => route.fetch().then(() => route.fulfill({ status: 500 }));
    await page.route('/api/sagas', dropResponse, { times: 1 });
    await openView('/editor');
    await setEditorText('Saga as JSON', JSON.stringify({ steps: [buildCallStep('once')] }));

    await clickButton('Run');
    await expectText('responded 500');
    await clickButton('Run');

    await expectStatus('Succeeded');
    expect(stack.service.listCalls('/once')).toHaveLength(1);
  });

  it('saves a model-generated saga as a scheduled definition, and runs it', async () => {
    model.setCompletions({ saga: { steps: [buildCallStep('restock')] }, explanation: 'One call.' });
    await openView('/editor');
    await clickButton('Ask Fabric AI');
    await page.getByLabel('What should the saga do?').fill('Restock');
    await clickDialogButton('Ask');
    await expectText('One call.');

    await clickButton('Save as a definition');
    await page.getByLabel('Name', { exact: true }).fill('nightly');
    await page.getByRole('textbox', { name: 'Schedule' }).fill('0 3 1 1 *');
    await clickDialogButton('Save');
    await expectText('Next run');
    await clickButton('Run');
    await clickDialogButton('Run');

    await expectStatus('Succeeded');
    expect(getStepStatuses(await stack.api.getSaga(page.url().split('/').pop()!))).toEqual({ restock: 'succeeded' });
  });

  it("runs a definition from its parameterSchema's form, and keeps the schema in a new version", async () => {
    const parameterSchema = {
      required: ['account'],
      properties: {
        account: { type: 'integer' },
        code: { type: 'string' },
        isGift: { type: 'boolean' },
        currency: { enum: ['EUR', 'NZD'], default: 'NZD' },
      },
    };
    const actionBody = Object.keys(parameterSchema.properties).map((name) => ({ $from: `parameters.${name}` }));
    const path = '/api/saga-definitions/typed';
    await stack.api.requestOk('PUT', path, { parameterSchema, steps: [buildCallStep('typed', { actionBody })] });
    await openView('/editor?definition=typed');
    await clickButton('Save a new version');
    await page.getByLabel('Description').fill('Edited');
    await clickDialogButton('Save');
    await expectText('Latest sagas of this name');

    await clickButton('Run');
    await page.getByLabel('account').fill('9007199254740993');
    await page.getByLabel('code (optional)').fill('007');
    await page.getByLabel('isGift').selectOption('false');
    await clickDialogButton('Run');

    await expectStatus('Succeeded');
    expect(stack.service.listCalls('/typed')).toMatchObject([{ body: '[9007199254740993,"007",false,"NZD"]' }]);
    expect(await stack.api.requestOk('GET', path)).toMatchObject({ version: 2, parameterSchema });
    await stack.api.requestOk('DELETE', path);
  });

  it('supports keyboard-only navigation, from the saga list to a step', async () => {
    const pressTabUntilFocused = async (selector: string) => {
      for (let pressCount = 0; !(await page.evaluate(`document.activeElement.matches('${selector}')`)); pressCount++) {
        expect(pressCount).toBeLessThan(30);
        await page.keyboard.press('Tab');
      }
    };
    await page.goto('/sagas');
    await waitUntilLoaded(page);
    await page.keyboard.press('Tab');
    await page.keyboard.press('Enter');
    await pressTabUntilFocused('[type=search]');
    await page.keyboard.type('liv');
    await waitUntil(async () => expect(await page.locator('.row-link').allTextContents()).toEqual(['live']));
    await pressTabUntilFocused('.row-link');
    await page.keyboard.press('Enter');
    await expectText('Step ship');

    await pressTabUntilFocused('.graph-node');
    for (const key of ['ArrowLeft', 'Enter']) await page.keyboard.press(key);
    await expectText('Step charge');
    await pressTabUntilFocused('[role=tab]');
    await page.keyboard.press('ArrowRight');
    await expectText('Saga submitted');
    expect(new URL(page.url()).search).toBe('?team=default&step=charge&tab=history');

    await openView('/');
    await pressTabUntilFocused('.chart');
    for (const key of ['ArrowLeft', 'Enter']) await page.keyboard.press(key);
    await expectText(/^From /);

    await openView('/query');
    await pressTabUntilFocused('.cm-content');
    await pressTabUntilFocused('[role=tab]');
    await openView('/keys');
    await pressTabUntilFocused('.primary');
    await page.keyboard.press('Enter');
    await page.getByRole('dialog').waitFor();
    await page.keyboard.press('Escape');
    await page.getByRole('dialog').waitFor({ state: 'detached' });
    expect(await page.evaluate('document.activeElement.textContent')).toBe('New key');
  });

  it('folds a subsaga, and unfolds it on demand or when it contains the selected step', async () => {
    const paySteps = chainSteps(buildCallStep('hold'), buildCallStep('capture', { actionUrl: '/status/402' }));
    const steps = chainSteps(
      buildCallStep('order'),
      { id: 'pay', operation: 'subsaga', optional: true, steps: paySteps },
      { id: 'ship', operation: 'subsaga', forEach: [1, 2], steps: [buildCallStep('pack')] },
    );
    const listNodeIds = () => page.locator('.graph-node strong').allTextContents();
    await stack.api.run({ sagaId: 'nested', steps });

    await openView('/sagas/nested');
    await expectStepText('pay/hold', 'Undone');
    await clickButton('Fold pay');
    await getStepNode('pay/hold').waitFor({ state: 'detached' });
    expect(await listNodeIds()).toEqual(['order', 'pay', 'ship', 'ship[0]', 'ship[1]']);

    await getStepNode('ship\\[1').click();
    await clickButton('Unfold ship[1]');
    await expectStepText('ship\\[1\\]/pack', 'Succeeded');
    expect(await listNodeIds()).toEqual(['order', 'pay', 'ship', 'ship[0]', 'ship[1]', 'ship[1]/pack']);
  });

  it('shows on a folded subsaga that its steps were undone or left a gap', async () => {
    const steps = chainSteps(
      { id: 'pay', operation: 'subsaga', steps: [buildCallStep('hold')] },
      { id: 'notify', operation: 'subsaga', steps: [buildCallStep('send', { compensationUrl: undefined })] },
      { id: 'limit', operation: 'fail', message: 'Over the limit.' },
    );
    await stack.api.run({ sagaId: 'folded', steps });

    await openView('/sagas/folded');

    await expectStepText('pay', 'Undone');
    await expectStepText('notify', 'Contains a gap');
  });

  it('renders only the steps of a large saga that are in the viewport', async () => {
    const steps = chainSteps(
      ...Array.from({ length: 300 }, (_, index) => ({
        id: `s${index}`,
        operation: 'wait',
        durationMs: 1,
        when: { 'saga.id': 'no' },
      })),
    );
    await stack.api.run({ sagaId: 'large', steps });

    await openView('/sagas/large?step=s299');

    await expectStepText('s298', 'Skipped');
    await expectText('s299', '.waterfall');
    expect(await page.locator('.graph-node').count()).toBeLessThan(50);
  });
}
