import type { Command } from 'commander';
import type { Capability, CapabilityChange, Column, UpdateOptions } from '#client';
import { formatSheets } from '#client/formatting';
import {
  addCommand,
  addCommandGroup,
  createIfMatchOption,
  createListOption,
  createRepeatableOption,
  withSession,
} from '../define.ts';
import { UsageError } from '../exit.ts';
import type { Session } from '../session.ts';
import type { Columns, Output } from '../terminal/output.ts';

interface CapabilityOptions extends Pick<CapabilityChange, 'sourceName' | 'kind'> {
  readonly desc?: string;
  readonly columns?: string[];
  readonly key?: string[];
  readonly pushdown?: CapabilityChange['predicateCapabilities'];
  readonly option?: string[];
  readonly file?: string;
}

export const CAPABILITY_COLUMNS: Columns<Capability> = {
  NAME: ({ tableName }) => tableName,
  SOURCE: ({ dataSourceName }) => dataSourceName,
  KIND: ({ kind }) => kind,
  COLUMNS: ({ columns }) => columns.map(({ name }) => name).join(', '),
};

export function addCapabilityCommands(fabric: Command): void {
  const capability = addCommandGroup(
    fabric,
    'capability',
    'capabilities',
    'Register the tables and procedures of a source',
  );

  withCapabilityOptions(
    addCommand(capability, 'add <name>', 'Register a table or a procedure', [
      'invoices --source shop --source-name billing.invoices --pushdown Full',
      'orders_of --source shop --kind SpRead',
      'rates --source fx --columns code:string,rate:decimal --option rowsPath=data',
    ]),
  )
    .requiredOption('--source <name>', 'its data source')
    .action(
      withSession(async (session, tableName: string, fields: CapabilityOptions & { source: string }) => {
        const { client, out } = session;
        const createdCapability = await client.createCapability({
          ...(await buildRequestBody(session, fields)),
          tableName,
          dataSourceName: fields.source,
        });
        out.printResult(createdCapability, () => printCapability(out, createdCapability));
      }),
    );

  addCommand(capability, 'list', 'List the tables and procedures', ['']).action(
    withSession(async ({ client, out }) => out.printList(await client.listCapabilities(), CAPABILITY_COLUMNS)),
  );

  addCommand(capability, 'show <name>', 'Show a capability and its columns', ['orders']).action(
    withSession(async ({ client, out }, name: string) => {
      const capability = await client.getCapability(name);
      out.printResult(capability, () => printCapability(out, capability));
    }),
  );

  withCapabilityOptions(
    addCommand(capability, 'update <name>', 'Update the specified fields of a capability', [
      'orders --refresh',
      'orders --pushdown Partial',
    ]),
  )
    .option('--refresh', 'read the columns from the source again')
    .addOption(createIfMatchOption())
    .action(
      withSession(async (session, name: string, fields: CapabilityOptions & UpdateOptions & { refresh?: boolean }) => {
        const { client, out } = session;
        const body = await buildRequestBody(session, fields);
        if (fields.refresh) body.columns = [];
        const storedCapability = fields.option && (await client.getCapability(name));
        if (storedCapability) body.options = { ...storedCapability.options, ...body.options };
        const updatedCapability = await client.updateCapability(name, body, {
          ifMatch: fields.ifMatch ?? storedCapability?.etag,
        });
        out.printResult(updatedCapability, () => printCapability(out, updatedCapability));
      }),
    );

  addCommand(capability, 'remove <name>', 'Remove an unused capability', ['rates']).action(
    withSession(async ({ client, out }, name: string) => out.printMessage(await client.deleteCapability(name))),
  );
}

export function printColumns(out: Output, { columns, keyColumns }: Capability): void {
  out.printTable(columns, {
    COLUMN: ({ name }) => name,
    TYPE: ({ type, precision, scale = 0 }) => (precision ? `${type}(${precision}, ${scale})` : type),
    '': ({ name, isNullable }) => (keyColumns.includes(name) ? 'key' : isNullable === false ? 'not null' : ''),
  });
}

function printCapability(out: Output, capability: Capability): void {
  const { tableName, dataSourceName, sourceName, kind, description, predicateCapabilities, parameters, options } =
    capability;
  out.printRecord({
    name: tableName,
    source: `${dataSourceName} (${sourceName})`,
    sheets: capability.workbook && formatSheets(capability.workbook),
    kind,
    description,
    pushdown: predicateCapabilities,
    parameters: parameters?.map(({ name }) => name).join(', '),
    options: Object.keys(options).length > 0 ? options : undefined,
  });
  out.printLine();
  printColumns(out, capability);
}

function withCapabilityOptions(command: Command): Command {
  return command
    .option('--source-name <name>', 'its name at the source, such as schema.table')
    .option('--kind <kind>', 'Table, SpRead or SpWrite')
    .option('--desc <text>', 'a description')
    .addOption(createListOption('--columns <name:type,...>', 'its columns (default: read from the source)'))
    .addOption(createListOption('--key <columns>', 'the columns that identify a row (default: the primary key)'))
    .option('--pushdown <level>', 'which filters are pushed down to the source: None, Partial or Full')
    .addOption(createRepeatableOption('--option <name=value,...>', 'its options, in the syntax of --param'))
    .option('-f, --file <file>', "JSON with any of the API's fields, which the options override");
}

async function buildRequestBody({ input }: Session, fields: CapabilityOptions): Promise<CapabilityChange> {
  const { sourceName, kind, desc: description, key: keyColumns, pushdown: predicateCapabilities, file } = fields;
  const [columns, options] = [fields.columns?.map(parseColumn), input.parsePairs(fields.option)];
  const fileBody = file === undefined ? {} : await input.readObject<CapabilityChange>(file);
  return input.applyOverrides(fileBody, {
    sourceName,
    kind,
    description,
    keyColumns,
    predicateCapabilities,
    columns,
    options,
  });
}

function parseColumn(text: string): Column {
  const [, name, type] = /^(.+):(\w+)$/.exec(text) ?? [];
  if (name === undefined) throw new UsageError(`"${text}" is not of the form name:type.`);
  return { name, type: type as Column['type'] };
}
