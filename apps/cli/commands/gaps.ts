import type { Command } from 'commander';
import type { Gap, Inputs, QueryOf, Repair } from '#client';
import { addCommand, addCommandGroup, withPagingOptions, withSession } from '../define.ts';
import { buildTeamColumn } from '../terminal/team-column.ts';
import { EXIT_CODES, UsageError } from '../exit.ts';
import { printGaps, printSaga } from '../terminal/saga-view.ts';

interface RepairOptions {
  readonly note?: string;
  readonly output?: string;
  readonly expectedGaps?: string;
}

export function addGapCommands(fabric: Command): void {
  const gap = addCommandGroup(fabric, 'gap', 'gaps', 'List and repair what sagas could not undo');

  withPagingOptions(addCommand(gap, 'list', 'List the open gaps of all sagas', ['', '--reason conflict']))
    .option('--reason <reason>', 'only gaps with this reason')
    .action(
      withSession(async ({ client, out }, query: QueryOf<'GET /api/gaps'>) => {
        const page = await client.listGaps(query);
        out.printPage(page, page.gaps, {
          SAGA: ({ sagaId }) => sagaId,
          ...buildTeamColumn(page.gaps),
          STEP: ({ stepId }) => stepId,
          REASON: ({ reason }) => reason,
          ACTIONS: ({ actions }) => actions.join(', '),
        });
      }),
    );

  addCommand(gap, 'show <saga>', "Show a saga's gaps, with the rows or requests that they concern", [
    'checkout-1042',
  ]).action(
    withSession(async ({ client, out }, sagaId: string) => {
      const saga = await client.getSaga(sagaId);
      out.printResult(saga.gaps, () => {
        if (saga.gaps.length === 0) out.printNote('The saga has no gaps.');
        for (const sagaGap of saga.gaps) {
          printGaps(out, { ...saga, gaps: [sagaGap] });
          out.printJson(sagaGap.details);
        }
      });
    }),
  );

  const repairSummary = 'Resolve a gap: retry, force, accept, applied or not_applied; or stop_retrying a step';
  addCommand(gap, 'repair <saga> <step> <action>', repairSummary, [
    'checkout-1042 charge retry',
    'checkout-1042 reserve force --expected-gaps gaps.json',
    'checkout-1042 charge accept --note "Refunded by hand"',
    `checkout-1042 charge applied --output '{"body": {"id": "ch_81"}}'`,
    'checkout-1042 reserve stop_retrying --note "The database was retired"',
  ])
    .option('--note <text>', "a note for the saga's history")
    .option('--output <json>', "with applied: the fields of the step's output that its undo references")
    .option('--expected-gaps <file>', 'with force: overwrite only the values in this output of gap show --json')
    .action(
      withSession(
        async (
          { client, input, out },
          sagaId: string,
          stepId: string,
          action: Repair['action'],
          { note, output, expectedGaps }: RepairOptions,
        ) => {
          if (expectedGaps !== undefined && action !== 'force')
            throw new UsageError('--expected-gaps requires the action force.');
          const repair = {
            action,
            note,
            output: output === undefined ? undefined : (input.parseJsonInput(output, '--output') as Inputs),
            expectedDetails:
              expectedGaps === undefined ? undefined : getGapDetails(await input.readJson(expectedGaps), stepId),
          };
          const result = await client.repairGap(sagaId, stepId, repair);
          out.printResult(result, () => printSaga(out, result));
          if (result.gaps.some(({ accepted }) => !accepted)) process.exitCode = EXIT_CODES.gaps;
        },
      ),
    );
}

/** Throws unless `gaps` has a gap of `stepId`, because a `force` without details would overwrite any value. */
function getGapDetails(gaps: unknown, stepId: string): Gap['details'] {
  const details = Array.isArray(gaps) && (gaps as (Gap | null)[]).find((gap) => gap?.stepId === stepId)?.details;
  if (!details) throw new Error(`--expected-gaps has no gap of step "${stepId}". Pass the output of gap show --json.`);
  return details;
}
