import { type Command, Option } from 'commander';
import type { DiscoveryRequest, Source, SourceChange, UpdateOptions } from '#client';
import { formatCountWithNoun } from '#client/formatting';
import {
  addCommand,
  addCommandGroup,
  createIfMatchOption,
  createListOption,
  createRepeatableOption,
  withSession,
} from '../define.ts';
import { EXIT_CODES } from '../exit.ts';
import type { Session } from '../session.ts';
import { quoteShellArgument } from '../terminal/text.ts';
import { CAPABILITY_COLUMNS } from './capabilities.ts';

interface SourceOptions extends Pick<SourceChange, 'subType' | 'username' | 'password'> {
  readonly desc?: string;
  readonly passwordStdin?: boolean;
  readonly option?: string[];
}

interface SourceUpdateOptions extends SourceOptions, UpdateOptions {
  readonly connection?: string;
  readonly replaceOptions?: boolean;
}

export function addSourceCommands(fabric: Command): void {
  const source = addCommandGroup(fabric, 'source', 'sources', 'Register databases and services, and find their tables');

  withSourceOptions(
    addCommand(source, 'add <name> <connection>', 'Register a data source', [
      'shop postgres://db.example.com/shop --type Rdbms --username kiwi --password-stdin < password.txt',
      'payments https://pay.example.com --type Rest --option idempotent=true',
    ]),
  )
    .requiredOption('--type <type>', 'Rdbms, NoSql, Rest, Soap, Cloud, VectorDb, File or Queue')
    .action(
      withSession(
        async (
          session,
          name: string,
          connectionStringTemplate: string,
          fields: SourceOptions & Pick<SourceChange, 'type'>,
        ) => {
          const { client, out } = session;
          const createdSource = await client.createDataSource({
            ...(await buildRequestBody(session, fields)),
            name,
            type: fields.type,
            connectionStringTemplate,
          });
          out.printResult(createdSource, () => {
            out.printLine(`Registered the source "${createdSource.name}".`);
            // A REST source cannot list its tables, so discovery does not apply.
            if (createdSource.type !== 'Rest')
              out.printNote(
                `To register its tables: kiwi fabric source discover ${quoteShellArgument(createdSource.name)} --register`,
              );
          });
        },
      ),
    );

  addCommand(source, 'list', 'List the data sources', ['']).action(
    withSession(async ({ client, out }) => {
      out.printList(await client.listDataSources(), {
        NAME: ({ name }) => name,
        TYPE: ({ type, subType }) => (subType ? `${type} ${subType}` : type),
        CONNECTION: ({ connectionStringTemplate }) => connectionStringTemplate,
        '': ({ isActive, lastError }) => (isActive ? lastError : 'paused'),
      });
    }),
  );

  addCommand(source, 'show <name>', 'Show a data source, with its secrets masked', ['shop']).action(
    withSession(async ({ client, out }, name: string) => {
      const dataSource = await client.getDataSource(name);
      out.printResult(dataSource, () => out.printRecord(dataSource));
    }),
  );

  withSourceOptions(
    addCommand(source, 'update <name>', 'Update the specified fields of a data source', [
      'shop --password-stdin < password.txt',
      'payments --option concurrency=50',
    ]),
  )
    .option('--connection <connection>', 'the connection string')
    .option('--replace-options', 'remove the stored options that --option does not specify')
    .addOption(createIfMatchOption())
    .action(
      withSession(async (session, name: string, fields: SourceUpdateOptions) => {
        const { client, out } = session;
        const { options, ...body } = await buildRequestBody(session, fields);
        // The server replaces all options, so the others are sent back, unless they change meanwhile.
        const storedSource = options && !fields.replaceOptions ? await client.getDataSource(name) : undefined;
        const change = {
          ...body,
          connectionStringTemplate: fields.connection,
          options: fields.replaceOptions
            ? { ...options }
            : storedSource && { ...getStoredOptions(storedSource), ...options },
        };
        const updatedSource = await client.updateDataSource(name, change, {
          ifMatch: fields.ifMatch ?? storedSource?.etag,
        });
        out.printResult(updatedSource, () => out.printLine(`Changed the source "${updatedSource.name}".`));
      }),
    );

  for (const [verb, isActive, summary, outcome] of [
    ['pause', false, 'Make the steps of a data source wait, and reject its queries', 'Paused'],
    ['resume', true, 'Resume a paused data source', 'Resumed'],
  ] as const) {
    addCommand(source, `${verb} <name>`, summary, ['shop']).action(
      withSession(async ({ client, out }, name: string) => {
        const updatedSource = await client.updateDataSource(name, { isActive });
        out.printResult(updatedSource, () => out.printLine(`${outcome} the source "${updatedSource.name}".`));
      }),
    );
  }

  addCommand(source, 'test <name>', 'Test the connection to a data source', ['shop']).action(
    withSession(async ({ client, out }, name: string) => {
      const test = await client.testDataSource(name);
      out.printMessage(test);
      if (!test.ok) process.exitCode = EXIT_CODES.error;
    }),
  );

  addCommand(source, 'discover <name>', "List a source's tables, and optionally register them", [
    'shop',
    'shop --register --prefix shop_ --tables orders,stock',
    'shop --refresh',
  ])
    .option('--register', 'register them, with their keys and full pushdown')
    .option('--refresh', 'update the columns of the registered tables')
    .option('--prefix <prefix>', "a prefix for each table's name")
    .addOption(createListOption('--tables <names>', 'only these tables'))
    .action(
      withSession(async ({ client, out }, name: string, request: DiscoveryRequest) => {
        const tables = await client.discover(name, request);
        out.printList(tables, CAPABILITY_COLUMNS);
        if ((request.register || request.refresh) && !out.isJson)
          out.printNote(
            `${request.register ? 'Registered' : 'Refreshed'} ${formatCountWithNoun(tables.length, 'table')}.`,
          );
      }),
    );

  addCommand(source, 'remove <name>', 'Remove an unused data source', ['payments', 'shop --cascade'])
    .option('--cascade', "also remove the source's tables and procedures")
    .action(
      withSession(async ({ client, out }, name: string, { cascade }: { cascade?: boolean }) =>
        out.printMessage(await client.deleteDataSource(name, { cascade })),
      ),
    );
}

/** Throws for a source that the server cannot open, whose `options` are incomplete. */
function getStoredOptions({ options, lastError }: Source): Source['options'] {
  if (lastError === undefined) return options;
  throw new Error(
    `${lastError} Its options cannot be read, so nothing was changed. Specify all of them, with --replace-options.`,
  );
}

function withSourceOptions(command: Command): Command {
  return command
    .option('--sub-type <subType>', 'such as PostgreSQL (default: taken from the connection string)')
    .option('--desc <text>', 'a description')
    .option('--username <name>', 'the user')
    .option('--password <password>', "the password, which the shell's history would keep")
    .addOption(new Option('--password-stdin', 'read the password from the standard input').conflicts('password'))
    .addOption(createRepeatableOption('--option <name=value,...>', "the source's options, in the syntax of --param"));
}

async function buildRequestBody(
  { input }: Session,
  { subType, desc, username, password, passwordStdin, option }: SourceOptions,
): Promise<SourceChange> {
  return {
    subType,
    description: desc,
    username,
    password: passwordStdin ? (await input.readText('-')).replace(/\r?\n$/, '') : password,
    options: input.parsePairs(option),
  };
}
