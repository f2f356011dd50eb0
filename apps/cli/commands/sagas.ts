import { writeFile } from 'node:fs/promises';
import { type Command, Option } from 'commander';
import type { KiwiFabricClient, KiwiFabricError, Plan, QueryOf, Saga, SagaSummary, SagaTest } from '#client';
import { formatErasure, formatLabels } from '#client/formatting';
import {
  addCommand,
  addCommandGroup,
  withPagingOptions,
  createParamOption,
  createListOption,
  createRepeatableOption,
  parsePositiveInteger,
  withSession,
} from '../define.ts';
import { buildTeamColumn } from '../terminal/team-column.ts';
import { EXIT_CODES, getSagaExitCode, UsageError } from '../exit.ts';
import type { Session } from '../session.ts';
import type { Output } from '../terminal/output.ts';
import { createEventPrinter, printGaps, printSaga } from '../terminal/saga-view.ts';
import { quoteShellArgument, formatLocalTime } from '../terminal/text.ts';

interface RequestOptions {
  readonly definition?: string;
  readonly definitionVersion?: number;
  readonly param?: string[];
  readonly id?: string;
  readonly name?: string;
  readonly label?: string[];
  readonly onFailure?: string;
  readonly startAt?: string;
}

interface TestOptions extends RequestOptions {
  readonly stubs?: string;
  readonly ignore?: string[];
  readonly junit?: string;
}

export function addSagaCommands(fabric: Command): void {
  const saga = addCommandGroup(fabric, 'saga', 'sagas', 'Run, test, follow, signal, cancel and erase sagas');

  const run = addCommand(saga, 'run [file]', 'Run a saga, and show the progress of its steps', [
    'checkout.json',
    'checkout.json --id checkout-1042 --param customer=Ada',
    '--definition checkout --param customer=Ada --detach',
  ]);
  withRequestOptions(run)
    .addOption(createOnFailureOption())
    .option('--id <id>', "the saga's id; the same id and saga never run twice")
    .option('--name <name>', 'a name to list it by')
    .addOption(createRepeatableOption('--label <key:value>', 'a label to list it by'))
    .option('--start-at <time>', 'start at this ISO 8601 time')
    .option('-d, --detach', "print the saga's id, and do not wait")
    .action(
      withSession(async (session, file: string | undefined, options: RequestOptions & { detach?: boolean }) => {
        const { client, out } = session;
        const startedSaga = await client.startSaga(await buildSagaRequest(session, file, options));
        if (options.detach) out.printResult(startedSaga, () => out.printLine(startedSaga.sagaId));
        else await watchSaga(client, out, startedSaga.sagaId);
      }),
    );

  withRequestOptions(
    addCommand(saga, 'plan [file]', 'Check a saga and show how it would run, with no effect', ['checkout.json']),
  )
    .addOption(createOnFailureOption())
    .action(
      withSession(async (session, file: string | undefined, options: RequestOptions) => {
        const plan = await session.client.planSaga(await buildSagaRequest(session, file, options));
        session.out.printResult(plan, () => printPlan(session.out, plan));
      }),
    );

  const test = addCommand(saga, 'test [file]', "Test that a saga's compensations restore the data, with real writes", [
    'checkout.json',
    '--definition checkout --param customer=Ada --stubs stubs.json --ignore audit_log --junit report.xml',
  ]);
  withRequestOptions(test)
    .option('--stubs <file>', 'the output that each stubbed step gets in place of its action, by step id')
    .addOption(createListOption('--ignore <name,...>', 'tables and table.columns that are not compared'))
    .option('--junit <file>', 'also write a JUnit XML report')
    .action(withSession(testSaga));

  const list = addCommand(saga, 'list', 'List sagas, newest first', [
    '',
    '--status needs_attention,compensated_with_gaps',
    '--label orderId:1042',
    '--table orders --from 2030-01-31',
  ]);
  withPagingOptions(withSagaFilterOptions(list)).action(
    withSession(async ({ client, out }, filter: QueryOf<'GET /api/sagas'>) => {
      const page = await client.listSagas(filter);
      out.printPage(page, page.sagas, {
        ID: ({ sagaId }) => sagaId,
        ...buildTeamColumn(page.sagas),
        STATUS: ({ status, erased }) => (erased ? `${status} (erased)` : status),
        STARTED: ({ createdAt }) => formatLocalTime(createdAt),
        NAME: ({ name }) => name,
        ...(page.sagas.some(({ labels }) => labels) && {
          LABELS: ({ labels }: SagaSummary) => formatLabels(labels).join(', '),
        }),
      });
    }),
  );

  addCommand(saga, 'show <id>', "Show a saga's steps and gaps so far", ['checkout-1042', 'checkout-1042 --history'])
    .option('--history', 'show its events instead')
    .action(
      withSession(async ({ client, out }, id: string, { history }: { history?: boolean }) => {
        if (history) {
          const events = await client.sagaHistory(id);
          return out.printResult(events, () => events.forEach(createEventPrinter(out)));
        }
        const result = await client.getSaga(id);
        out.printResult(result, () => printSaga(out, result));
      }),
    );

  addCommand(saga, 'watch <id>', 'Show the progress of a saga until it ends or needs attention', [
    'checkout-1042',
  ]).action(withSession(({ client, out }, id: string) => watchSaga(client, out, id)));

  addCommand(saga, 'signal <id> <name> [json]', 'Send a signal to a saga that waits for it', [
    `refund-7 approved '{"by": "Grace"}'`,
    'refund-7 approved --file approval.json',
  ])
    .option('-f, --file <file>', 'read the body from a file, or with - from the standard input')
    .action(
      withSession(
        async (
          { client, input, out },
          id: string,
          name: string,
          json: string | undefined,
          { file }: { file?: string },
        ) => {
          if (file !== undefined && json !== undefined)
            throw new UsageError('Pass the body either as the [json] argument or with --file, not both.');
          const body = file === undefined ? input.parseJsonInput(json ?? '{}', 'The body') : await input.readJson(file);
          const result = await client.signalSaga(id, name, body);
          out.printResult(result, () =>
            out.printLine(
              result.isSignalIgnored
                ? `The saga ${id} had already received "${name}", so this one was ignored.`
                : `Sent "${name}" to the saga ${id}.`,
            ),
          );
        },
      ),
    );

  addCommand(saga, 'rerun <id>', 'Start a new saga from a compensated one, and show its progress', [
    'checkout-1042',
    'checkout-1042 --param card=good --id checkout-1042-b',
  ])
    .addOption(createParamOption())
    .option('--id <id>', "the new saga's id")
    .option('-d, --detach', "print the new saga's id, and do not wait")
    .action(
      withSession(async ({ client, input, out }, id: string, options: RequestOptions & { detach?: boolean }) => {
        const rerun = await client.rerunSaga(id, { sagaId: options.id, parameters: input.parsePairs(options.param) });
        if (options.detach) out.printResult(rerun, () => out.printLine(rerun.sagaId));
        else await watchSaga(client, out, rerun.sagaId);
      }),
    );

  addCommand(saga, 'cancel <id>', 'Stop starting new steps of a saga, and undo it', [
    'checkout-1042',
    'checkout-1042 --watch',
  ])
    .option('--watch', 'show the progress of the undo')
    .action(
      withSession(async ({ client, out }, id: string, options: { watch?: boolean }) => {
        const result = await client.cancelSaga(id);
        if (options.watch) await watchSaga(client, out, id);
        else out.printResult(result, () => out.printLine(`Cancelled the saga ${id}. Its status is ${result.status}.`));
      }),
    );

  addCommand(saga, 'erase <id>', "Erase a finished saga's request, outputs, history and receipts", [
    'checkout-1042',
  ]).action(
    withSession(async ({ client, out }, id: string) => {
      const erasure = await client.eraseSaga(id);
      out.printResult(erasure, () => out.printLine(formatErasure(erasure)));
    }),
  );
}

export function withSagaFilterOptions(command: Command): Command {
  return command
    .addOption(createListOption('--status <status,...>', 'only sagas with one of these statuses'))
    .option('--name <name>', 'only sagas with this name')
    .addOption(createRepeatableOption('--label <key:value>', 'only sagas with this label'))
    .option('--search <prefix>', 'only sagas whose id or name starts with this text')
    .option('--table <table>', 'only sagas with a step on this table')
    .option('--from <time>', 'submitted at or after this date or time')
    .option('--to <time>', 'submitted at or before this date or time');
}

function createOnFailureOption(): Option {
  return new Option('--on-failure <policy>', 'compensate, or pause to open a gap and undo nothing');
}

function withRequestOptions(command: Command): Command {
  return command
    .addOption(createParamOption())
    .option('--definition <name>', 'a saved definition, instead of a file')
    .option('--definition-version <n>', 'its version (default: the latest)', parsePositiveInteger);
}

/** Builds the request from `file` or `--definition`. Command-line options override the file's fields. */
async function buildSagaRequest({ input }: Session, file: string | undefined, options: RequestOptions): Promise<Saga> {
  const { definition, definitionVersion: version, id: sagaId, name, startAt, onFailure } = options;
  if ((file === undefined) === (definition === undefined)) throw new UsageError('Pass either a file or --definition.');
  const baseRequest: Saga = file === undefined ? { definition: definition! } : await input.readSaga(file);
  const parameters = options.param && { ...baseRequest.parameters, ...input.parsePairs(options.param) };
  const labels = options.label && { ...baseRequest.labels, ...Object.fromEntries(options.label.map(parseLabel)) };
  return input.applyOverrides(baseRequest, { version, sagaId, name, labels, startAt, onFailure, parameters });
}

function parseLabel(text: string): [key: string, value: string] {
  const colonIndex = text.indexOf(':');
  if (colonIndex < 0) throw new UsageError(`--label "${text}" is not of the form key:value.`);
  return [text.slice(0, colonIndex), text.slice(colonIndex + 1)];
}

async function testSaga(session: Session, file: string | undefined, options: TestOptions): Promise<void> {
  const { client, input, out } = session;
  const { formatJunitReport, printSagaTest } = await import('../terminal/saga-test-view.ts');
  const saga = await buildSagaRequest(session, file, options);
  const stubs = options.stubs === undefined ? undefined : await input.readObject<SagaTest['stubs']>(options.stubs);
  const result = await client.testSaga({ saga, stubs, ignore: options.ignore }).catch((error: KiwiFabricError) => {
    if (error.code === 'UNREACHABLE')
      out.printNote(
        'If the test had started, its last run may have left open gaps. That saga has the label "sagaTest".',
      );
    throw error;
  });
  out.printResult(result, () => printSagaTest(out, result));
  if (options.junit !== undefined)
    await writeFile(options.junit, formatJunitReport(file ?? options.definition!, result));
  process.exitCode = result.passed ? EXIT_CODES.success : EXIT_CODES.gaps;
}

async function watchSaga(client: KiwiFabricClient, out: Output, sagaId: string): Promise<void> {
  process.once('SIGINT', () => {
    out.printNote(
      `\nThe saga is still running. To watch it again: kiwi fabric saga watch ${quoteShellArgument(sagaId)}`,
    );
    process.exit(EXIT_CODES.interrupted);
  });
  if (!out.isJson) {
    const printEvent = createEventPrinter(out);
    for await (const event of client.watchSaga(sagaId)) {
      if (event.sequence === 1) out.printLine('Saga ', ['bold', sagaId]);
      printEvent(event);
    }
  }
  const result = await client.waitForSaga(sagaId);
  out.printResult(result, () => printGaps(out, result));
  process.exitCode = getSagaExitCode(result);
}

function printPlan(out: Output, { levels, steps, possibleGaps }: Plan): void {
  const stepsById = new Map(steps.map((step) => [step.id, step]));
  const orderedSteps = levels.flatMap((ids, index) => ids.map((id) => ({ ...stepsById.get(id)!, level: index + 1 })));
  out.printTable(orderedSteps, {
    LEVEL: ({ level }) => level,
    STEP: ({ id }) => id,
    GUARANTEE: ({ guarantee }) => guarantee,
    UNDO: ({ compensation }) => compensation,
    AFTER: ({ dependsOn }) => dependsOn.join(', '),
  });
  if (possibleGaps.length > 0) out.printLine();
  for (const { stepId, reason, message } of possibleGaps)
    out.printLine(['yellow', `Possible gap at ${stepId}`], ` (${reason}): ${message}`);
}
