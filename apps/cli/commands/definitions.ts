import { type Command, Option } from 'commander';
import type { Definition, DefinitionBody, SagaRequest } from '#client';
import {
  addCommand,
  addCommandGroup,
  createIfMatchOption,
  createParamOption,
  parsePositiveInteger,
  withSession,
} from '../define.ts';
import { UsageError } from '../exit.ts';
import { formatLocalTime } from '../terminal/text.ts';

interface SaveOptions {
  readonly triggerSource?: string;
  readonly triggerQueue?: string;
  readonly ifMatch?: string;
  readonly fromVersion?: number;
  readonly cron?: string;
  readonly timeZone?: string;
  readonly param?: string[];
  readonly overlap?: 'allow' | 'skip';
}

export function addDefinitionCommands(fabric: Command): void {
  const definition = addCommandGroup(fabric, 'definition', 'definitions', 'Save sagas under a name, and schedule them');

  addCommand(definition, 'save <name> <file>', "Save a file's steps as a new version", [
    'checkout checkout.json',
    'restock restock.json --cron "0 6 * * *" --time-zone Europe/Paris --param floor=10',
    'checkout checkout.json --trigger-source events --trigger-queue orders',
  ])
    .option('--cron <expression>', "start a saga on this schedule, instead of the file's")
    .option('--time-zone <zone>', "the schedule's IANA zone")
    .addOption(
      new Option('--overlap <policy>', 'whether a run starts while the previous one is unfinished').choices([
        'allow',
        'skip',
      ]),
    )
    .addOption(createParamOption())
    .option('--trigger-source <name>', "start a saga for each message of this Queue source, instead of the file's")
    .option('--trigger-queue <name>', "the trigger's queue")
    .addOption(createIfMatchOption())
    .option(
      '--from-version <version>',
      'the version whose secrets replace masks (default: the latest)',
      parsePositiveInteger,
    )
    .action(
      withSession(
        async (
          { client, input, out },
          name: string,
          file: string,
          { cron, timeZone, overlap, param, triggerSource, triggerQueue, ifMatch, fromVersion }: SaveOptions,
        ) => {
          if (cron === undefined && (timeZone ?? overlap ?? param))
            throw new UsageError('--time-zone, --overlap and --param require --cron.');
          if ((triggerSource === undefined) !== (triggerQueue === undefined))
            throw new UsageError('--trigger-source and --trigger-queue require each other.');
          const {
            sagaId,
            name: sagaName,
            labels,
            parameters,
            startAt,
            ...body
          } = await input.readSaga<DefinitionBody & SagaRequest>(file);
          if (cron !== undefined)
            body.schedule = {
              cron,
              timeZone,
              overlap,
              parameters: param ? { ...parameters, ...input.parsePairs(param) } : parameters,
            };
          if (triggerSource !== undefined)
            body.trigger = { ...body.trigger, dataSource: triggerSource, queue: triggerQueue! };
          const savedDefinition = await client.saveDefinition(name, body, { ifMatch, fromVersion });
          out.printResult(savedDefinition, () =>
            out.printLine(
              `Saved version ${savedDefinition.version} of "${savedDefinition.name}".${describeNextRun(savedDefinition)}`,
            ),
          );
          const perRunFields = Object.entries({
            sagaId,
            name: sagaName,
            labels,
            startAt,
            parameters: cron ? undefined : parameters,
          });
          const omittedFields = perRunFields.flatMap(([field, value]) => (value === undefined ? [] : [field]));
          if (omittedFields.length > 0)
            out.printNote(`Omitted fields that are set per run: ${omittedFields.join(', ')}.`);
        },
      ),
    );

  addCommand(definition, 'list', 'List the definitions', ['']).action(
    withSession(async ({ client, out }) => {
      // Imported on demand, so that --help does not load the JSON library.
      const { listParameterFields } = await import('#client/parameter-fields');
      out.printList(await client.listDefinitions(), {
        NAME: ({ name }) => name,
        VERSION: ({ version }) => version,
        STEPS: ({ steps }) => steps.length,
        PARAMETERS: ({ parameterSchema = {} }) =>
          listParameterFields(parameterSchema)
            .map(({ name, isRequired }) => (isRequired ? name : `[${name}]`))
            .join(' '),
        SCHEDULE: ({ schedule }) => [schedule?.cron, schedule?.timeZone].join(' '),
        'NEXT RUN': ({ schedule, nextRunAt }) =>
          schedule?.paused ? 'paused' : nextRunAt && formatLocalTime(nextRunAt),
        TRIGGER: ({ trigger }) =>
          trigger && `${trigger.dataSource}/${trigger.queue}${trigger.paused ? ' (paused)' : ''}`,
        '': ({ lastError }) => lastError,
      });
    }),
  );

  addCommand(definition, 'show <name>', 'Print a definition, as JSON that can be saved again', [
    'checkout',
    'checkout 2 > checkout.json',
  ])
    .argument('[version]', 'the latest by default', parsePositiveInteger)
    .action(
      withSession(async ({ client, out }, definitionName: string, requestedVersion: number | undefined) => {
        const savedDefinition = await client.getDefinition(definitionName, requestedVersion);
        out.printResult(savedDefinition, () => {
          const { version, createdAt, lastError, ...fields } = savedDefinition;
          out.printJson({ ...fields, name: undefined, createdBy: undefined, nextRunAt: undefined });
          if (lastError) out.printNote(`Last error: ${lastError}`);
          out.printNote(`Version ${version}, saved at ${formatLocalTime(createdAt)}.`);
        });
      }),
    );

  for (const [verb, isPaused] of [
    ['Pause', true],
    ['Resume', false],
  ] as const) {
    addCommand(definition, `${verb.toLowerCase()} <name>`, `${verb} a definition's schedule and trigger`, [
      'restock',
    ]).action(
      withSession(async ({ client, out }, name: string) => {
        const { schedule, trigger, ...fields } = await client.getDefinition(name);
        const subject = [schedule && 'schedule', trigger && 'trigger'].filter(Boolean).join(' and ');
        if (!subject) throw new Error(`The definition "${name}" has no schedule or trigger.`);
        const paused = isPaused || undefined;
        const savedDefinition = await client.saveDefinition(
          name,
          {
            ...fields,
            schedule: schedule && { ...schedule, paused },
            trigger: trigger && { ...trigger, paused },
          },
          { ifMatch: fields.etag },
        );
        out.printResult(savedDefinition, () =>
          out.printLine(`${verb}d the ${subject} of "${name}".${describeNextRun(savedDefinition)}`),
        );
      }),
    );
  }

  addCommand(definition, 'remove <name>', 'Remove a definition, with its schedule and trigger', ['restock']).action(
    withSession(async ({ client, out }, name: string) => out.printMessage(await client.deleteDefinition(name))),
  );
}

function describeNextRun({ nextRunAt }: Definition): string {
  return nextRunAt ? ` It runs next at ${formatLocalTime(nextRunAt)}.` : '';
}
