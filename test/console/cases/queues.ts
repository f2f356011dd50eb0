import { expectAccessible, expectText, openView, page, redis, stack } from './fixture.ts';
import { addSource } from './source-forms.ts';

export function defineQueueTests() {
  it('adds a BullMQ source, and shows its job and publish steps', async () => {
    await addSource('workers', 'BullMQ', { 'Connection string': redis.url });
    expect(await page.getByRole('button', { name: /Discover tables|Add a capability/ }).count()).toBe(0);

    const target = { dataSource: 'workers', queue: 'billing' };
    const charge = { id: 'charge', operation: 'job', ...target, jobName: 'pay', compensationJobName: 'refund' };
    const announce = { id: 'announce', operation: 'publish', ...target };
    await stack.api.run({
      sagaId: 'queued',
      steps: [{ ...charge, data: { orderId: 7 }, timeoutMs: 1, dependsOn: ['announce'] }, announce],
    });
    await openView('/sagas/queued?step=charge');

    for (const text of ['job pay on billing', 'By a job', '"orderId": 7', 'no worker started it'])
      await expectText(text, '[aria-label="Step charge"]');
    await expectText('publish to billing');
    await expectAccessible();
    await stack.api.repairGap('queued', 'announce', { action: 'accept' });
    await stack.api.requestOk('DELETE', '/api/datasources/workers');
  });
}
