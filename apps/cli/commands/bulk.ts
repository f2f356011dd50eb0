import type { Command } from 'commander';
import type { BulkFilter, KiwiFabricClient, NewBulkOperation } from '#client';
import { formatCount, formatCountWithNoun } from '#client/formatting';
import { addCommand, withSession } from '../define.ts';
import { EXIT_CODES } from '../exit.ts';
import type { Output } from '../terminal/output.ts';
import { withProgressBar } from '../terminal/progress-bar.ts';
import { buildTeamColumn } from '../terminal/team-column.ts';
import { withSagaFilterOptions } from './sagas.ts';

type BulkOptions = BulkFilter & { readonly note?: string; readonly dryRun?: boolean; readonly detach?: boolean };

const ACTIONS = [
  { action: 'cancel', noun: 'saga', summary: 'Cancel every saga that matches', example: '--label batch:2030-01' },
  {
    action: 'rerun',
    noun: 'saga',
    summary: 'Rerun every compensated saga that matches',
    example: '--name checkout --from 2030-01-31',
  },
  {
    action: 'retry',
    noun: 'gap',
    summary: 'Retry every gap that matches',
    example: '--reason step_failed --data-source payments',
  },
  { action: 'accept', noun: 'gap', summary: 'Accept every gap that matches', example: '--reason no_compensation' },
] as const satisfies readonly (Pick<NewBulkOperation, 'action'> & Record<string, string>)[];

export function addBulkCommands(fabric: Command): void {
  const bulk = fabric.command('bulk').description('Cancel, rerun or repair many sagas at once').helpCommand(false);

  for (const { action, noun, summary, example } of ACTIONS) {
    const command = withSagaFilterOptions(addCommand(bulk, action, summary, [`${example} --dry-run`, example]));
    if (action !== 'rerun') {
      command
        .option('--reason <reason>', 'only where a gap has this reason')
        .option('--data-source <name>', 'only where a gap is on this source');
    }
    command
      .option('--note <text>', 'a note to store with the operation')
      .option('--dry-run', 'only count the matches')
      .option('-d, --detach', "print the operation's id, and do not wait")
      .action(
        withSession(async ({ client, out }, { note, dryRun, detach, ...filter }: BulkOptions) => {
          const operation = await client.createBulkOperation({ action, filter, note, dryRun });
          const { id, matchedCount } = operation;
          if (id !== undefined && !detach) return watchOperation(client, out, id);
          out.printResult(operation, () =>
            out.printLine(id ?? `The filter matches ${formatCountWithNoun(matchedCount, noun)}.`),
          );
        }),
      );
  }

  addCommand(bulk, 'watch <id>', 'Show the progress of a bulk operation until it ends', [
    '01972f3c-5e4a-7b1c-9d2e-6f8a0b1c2d3e',
  ]).action(withSession(({ client, out }, id: string) => watchOperation(client, out, id)));

  addCommand(bulk, 'stop <id>', 'Stop a bulk operation after its current batch', [
    '01972f3c-5e4a-7b1c-9d2e-6f8a0b1c2d3e',
  ]).action(
    withSession(async ({ client, out }, id: string) => {
      await client.stopBulkOperation(id);
      await watchOperation(client, out, id);
    }),
  );
}

async function watchOperation(client: KiwiFabricClient, out: Output, id: string): Promise<void> {
  process.once('SIGINT', () => {
    out.printNote(`\nThe operation is still running. To watch it again: kiwi fabric bulk watch ${id}`);
    out.printNote(`To stop it: kiwi fabric bulk stop ${id}`);
    process.exit(EXIT_CODES.interrupted);
  });
  const operation = await withProgressBar(
    (onProgress) =>
      client.waitForBulkOperation(id, {
        onProgress: ({ succeededCount, failedCount, matchedCount }) =>
          onProgress(succeededCount + failedCount, matchedCount),
      }),
    (doneCount, totalCount) => `${formatCount(doneCount)} of ${formatCount(totalCount)}`,
  );
  const { action, matchedCount, succeededCount, failedCount, failures } = operation;
  out.printResult(operation, () => {
    const { noun } = ACTIONS.find((candidate) => candidate.action === action)!;
    out.printLine(
      `Applied "${action}" to ${formatCount(succeededCount)} of ${formatCountWithNoun(matchedCount, noun)}.`,
    );
    if (operation.status === 'stopped')
      out.printLine(
        `The operation was stopped, and skipped ${formatCountWithNoun(matchedCount - succeededCount - failedCount, noun)}.`,
      );
    if (failedCount === 0) return;
    out.printLine();
    out.printTable(failures, {
      SAGA: ({ sagaId }) => sagaId,
      ...buildTeamColumn(failures),
      ...(noun === 'gap' && { STEP: ({ stepId }: (typeof failures)[number]) => stepId }),
      ERROR: ({ message }) => message,
    });
    if (failures.length < failedCount) out.printNote(`${formatCount(failedCount - failures.length)} more failed.`);
  });
  if (failedCount > 0) process.exitCode = EXIT_CODES.error;
}
