import type { UserCommand } from '../base/commands.ts';
import type { ReceiptContent } from './receipt-content.ts';

/**
 * Matches functions and clauses whose effects are outside the database's tables, and so are not in its write counters.
 */
const EXTERNAL_EFFECT =
  /\b(?:pg_(?!sleep|typeof|backend_pid|advisory_xact)\w+\s*\(|dblink|lo_export|outfile|dumpfile|openquery|openrowset|opendatasource)/i;

/**
 * Runs a user's SQL, and marks it `isReadOnly` if the database's count of this transaction's writes has not changed.
 * `countWrites` returns null if the database does not report the count.
 */
export async function runDetectingReadOnly(
  command: UserCommand,
  countWrites: (isAfterSql: boolean) => Promise<string | null>,
  runSql: () => Promise<ReceiptContent>,
): Promise<ReceiptContent> {
  if (command.kind !== 'sql' || !command.detectsReadOnly || EXTERNAL_EFFECT.test(command.text)) return runSql();
  const countBefore = await countWrites(false);
  const content = await runSql();
  // DDL, procedure calls and the like can have effects that change no row.
  if (countBefore === null || content.isRowCountUnknown) return content;
  return (await countWrites(true)) === countBefore ? { ...content, isReadOnly: true } : content;
}
