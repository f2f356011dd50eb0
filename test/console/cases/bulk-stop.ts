import pg from 'pg';
import {
  clickButton,
  clickDialogButton,
  expectStatus,
  expectText,
  isEmbedded,
  openView,
  page,
  stack,
} from './fixture.ts';

export function defineBulkStopTests() {
  // The test needs a connection to the server's database.
  (isEmbedded ? it.skip : it)('stops a bulk operation, and leaves its pending match unchanged', async () => {
    const steps = [{ id: 'approval', operation: 'wait', signal: 'approved' }];
    await stack.api.submit({ sagaId: 'not-cancelled', labels: { batch: 'stop' }, steps });
    const database = new pg.Client(stack.databaseUrl);
    await database.connect();
    try {
      // No node leases the operation before it is due, so it cannot complete before the stop is stored.
      await database.query("ALTER TABLE kiwi_bulk_operations ALTER due_at SET DEFAULT 'infinity'");
      await openView('/sagas?label=batch:stop');
      await clickButton('Cancel all');
      await expectText('This applies to 1 unfinished saga.', 'dialog');
      await clickDialogButton('Cancel all');

      await Promise.all([page.waitForResponse('**/api/bulk-operations/*/stop'), clickDialogButton('Stop')]);
    } finally {
      await database
        .query(
          `ALTER TABLE kiwi_bulk_operations ALTER due_at SET DEFAULT now();
          UPDATE kiwi_bulk_operations SET due_at = now() WHERE due_at = 'infinity'`,
        )
        .finally(() => database.end());
    }

    await expectText('“Cancel” was applied to 0 of 1 unfinished saga. The operation was stopped.', 'dialog');
    await clickDialogButton('Done');
    await stack.api.requestOk('POST', '/api/sagas/not-cancelled/signals/approved', {});
    await openView('/sagas/not-cancelled');
    await expectStatus('Succeeded');
  });
}
