import type { Command } from 'commander';
import type { QueryOf } from '#client';
import { addCommand, addCommandGroup, withPagingOptions, withSession } from '../define.ts';
import { buildTeamColumn } from '../terminal/team-column.ts';

export function addLockCommands(fabric: Command): void {
  const lock = addCommandGroup(fabric, 'lock', 'locks', 'Show which sagas hold locks');

  withPagingOptions(addCommand(lock, 'list', 'List the locks that sagas hold or wait for', [''])).action(
    withSession(async ({ client, out }, query: QueryOf<'GET /api/locks'>) => {
      const page = await client.listLocks(query);
      out.printPage(page, page.locks, {
        NAME: ({ name }) => name,
        ...buildTeamColumn(page.locks),
        'HELD BY': ({ sagaId }) => sagaId ?? '',
        WAITERS: ({ waiterCount }) => waiterCount,
      });
    }),
  );
}
