import type { TableCommand } from '../../base/commands.ts';
import { createStepFailure } from '../../base/errors.ts';
import type { Transaction } from '../database.ts';
import { listChanges, type ValueDecoder, type ReceiptContent, type SideEffects } from '../receipt-content.ts';
import { SideEffectMonitor } from './monitor.ts';

/** Runs a table command. If it has automatic undo, the result also has what its triggers and rules changed. */
export async function runMonitoredWrite(
  transaction: Transaction,
  decode: ValueDecoder,
  command: TableCommand,
): Promise<ReceiptContent> {
  const { contents, sideEffects } = await runMonitoredWrites(transaction, decode, [command]);
  const content = contents[0]!;
  if (!sideEffects) return content;

  const { diffs, appends, unverifiedTables } = sideEffects;
  const tables = new Set([
    ...diffs.map(({ table }) => table),
    ...appends.flatMap((append) => append.tables),
    ...unverifiedTables,
  ]);
  if (command.kind === 'insert' && content.rowCount < command.rows.length && tables.size > 0) {
    throw createStepFailure(
      `A trigger of ${command.table.sourceName} skips rows of the insert and writes to ${[...tables].join(', ')}, ` +
        'so the step could not be undone. Set compensationSql on the step.',
    );
  }
  return { ...content, sideEffects };
}

/** Runs `commands`, which have the same table, kind and `undoable`, and returns their combined side effects. */
export async function runMonitoredWrites(
  transaction: Transaction,
  decode: ValueDecoder,
  commands: readonly TableCommand[],
): Promise<{ contents: ReceiptContent[]; sideEffects?: SideEffects }> {
  const monitor = commands[0]!.undoable ? await createMonitor(transaction, decode, commands[0]!) : undefined;
  await monitor?.startWrite(commands);
  const contents: ReceiptContent[] = [];
  for (const command of commands) contents.push(await transaction.runCommand(command));
  if (!monitor) return { contents };
  await transaction.checkConstraints?.();
  return { contents, sideEffects: await monitor.finish(contents.flatMap((content) => listChanges(content) ?? [])) };
}

async function createMonitor(
  transaction: Transaction,
  decode: ValueDecoder,
  command: TableCommand,
): Promise<SideEffectMonitor | undefined> {
  await transaction.lockTable(command);
  const change = { table: command.table.sourceName, kind: command.kind };
  return SideEffectMonitor.create(transaction.triggerCatalog, decode, change, 'write');
}
