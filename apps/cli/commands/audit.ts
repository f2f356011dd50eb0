import type { Command } from 'commander';
import type { QueryOf } from '#client';
import { formatAuditDetails } from '#client/formatting';
import { addCommand, withPagingOptions, withSession } from '../define.ts';
import { formatLocalTime } from '../terminal/text.ts';

export function addAuditCommand(fabric: Command): void {
  withPagingOptions(
    addCommand(fabric, 'audit', 'List who changed what, newest first', [
      '--target shop',
      '--by deploy --action definition_updated --from 2030-01-31',
    ]),
  )
    .option('--action <action>', 'such as source_updated or saga_cancelled')
    .option('--by <name>', 'the name of the key that made the change')
    .option('--target <name>', 'the name or id of what was changed')
    .option('--from <time>', 'at or after this ISO 8601 date or time')
    .option('--to <time>', 'at or before this ISO 8601 date or time')
    .action(
      withSession(async ({ client, out }, query: QueryOf<'GET /api/audit'>) => {
        const page = await client.listAuditEntries(query);
        out.printPage(page, page.entries, {
          TIME: ({ at }) => formatLocalTime(at),
          BY: ({ by }) => by,
          ACTION: ({ action }) => action,
          TARGET: ({ target }) => target,
          DETAILS: formatAuditDetails,
        });
      }),
    );
}
