import type { Command } from 'commander';
import type { Lineage } from '#client';
import { formatCountWithNoun } from '#client/formatting';
import { addCommand, addCommandGroup, createIfMatchOption, withSession, withSqlOptions } from '../define.ts';
import type { Output } from '../terminal/output.ts';

interface VirtualTableOptions {
  readonly desc?: string;
  readonly sql?: string;
  readonly file?: string;
}

export function addVirtualTableCommands(fabric: Command): void {
  const example = '--name big_orders --desc "Orders over 500" --file big_orders.sql';
  withVirtualTableOptions(addCommand(fabric, 'vtable-add', 'Save a query as a virtual table', [example]))
    .requiredOption('--name <name>', 'the name that queries use')
    .action(
      withSession(async ({ client, input, out }, options: VirtualTableOptions & { name: string }) => {
        const table = await client.createVirtualTable({
          name: options.name,
          description: options.desc,
          sql: await input.readSql(options),
        });
        out.printResult(table, () =>
          out.printLine(
            `Saved the virtual table "${table.name}", with ${formatCountWithNoun(table.columns.length, 'column')}.`,
          ),
        );
      }),
    );

  const vtable = addCommandGroup(fabric, 'vtable', 'vtables', 'List, show, change and remove virtual tables');

  addCommand(vtable, 'list', 'List the virtual tables', ['']).action(
    withSession(async ({ client, out }) => {
      out.printList(await client.listVirtualTables(), {
        NAME: ({ name }) => name,
        USES: ({ uses }) => uses.join(', '),
        DESCRIPTION: ({ error, description }) => error ?? description,
      });
    }),
  );

  addCommand(vtable, 'show <name>', "Show a virtual table's SQL and columns", ['big_orders']).action(
    withSession(async ({ client, out }, name: string) => {
      const table = await client.getVirtualTable(name);
      out.printResult(table, () => {
        out.printRecord({ name: table.name, description: table.description, error: table.error });
        out.printText(`\n${table.sql.trim()}\n`);
        out.printTable(table.columns, { COLUMN: (column) => column.name, TYPE: ({ type }) => type });
      });
    }),
  );

  withVirtualTableOptions(
    addCommand(vtable, 'update <name>', "Change a virtual table's SQL or description", [
      'big_orders --file big_orders.sql',
    ]),
  )
    .addOption(createIfMatchOption())
    .action(
      withSession(async ({ client, input, out }, name: string, options: VirtualTableOptions & { ifMatch?: string }) => {
        const sql = (options.sql ?? options.file) === undefined ? undefined : await input.readSql(options);
        const table = await client.updateVirtualTable(
          name,
          { description: options.desc, sql },
          { ifMatch: options.ifMatch },
        );
        out.printResult(table, () => out.printLine(`Changed the virtual table "${table.name}".`));
      }),
    );

  addCommand(vtable, 'remove <name>', 'Remove a virtual table that no other uses', ['big_orders']).action(
    withSession(async ({ client, out }, name: string) => out.printMessage(await client.deleteVirtualTable(name))),
  );

  addCommand(fabric, 'lineage <name>', 'Trace a table and its columns down to the sources', ['big_orders']).action(
    withSession(async ({ client, out }, name: string) => {
      const lineage = await client.lineage(name);
      out.printResult(lineage, () => {
        printLineageTree(out, lineage);
        out.printLine();
        out.printTable(lineage.columns, {
          COLUMN: (column) => column.name,
          'MADE FROM': ({ origins }) => origins.map(({ tableName, column }) => `${tableName}.${column}`).join(', '),
        });
      });
    }),
  );
}

function withVirtualTableOptions(command: Command): Command {
  return withSqlOptions(command).option('--desc <text>', 'a description');
}

/**
 * Prints the lineage graph as a tree. Each virtual table is expanded only once, since the number of paths to it can
 * double with each level.
 */
function printLineageTree(out: Output, { nodes, edges }: Lineage): void {
  const expandedIds = new Set<string>();
  const printNode = (id: string, branch: string, indent: string): void => {
    const { name, kind } = nodes.find((node) => node.id === id)!;
    const isRepeat = kind === 'virtualTable' && expandedIds.has(id);
    expandedIds.add(id);
    out.printLine(['dim', branch], name, ['dim', ` ${kind}${isRepeat ? ', as above' : ''}`]);
    const inputs = isRepeat ? [] : edges.filter(({ to }) => to === id);
    for (const [index, { from }] of inputs.entries()) {
      const isLast = index === inputs.length - 1;
      printNode(from, `${indent}${isLast ? '└─ ' : '├─ '}`, `${indent}${isLast ? '   ' : '│  '}`);
    }
  };
  for (const { id } of nodes) if (!edges.some(({ from }) => from === id)) printNode(id, '', '');
}
