import { type Command, describeRowCountViolation } from '#connector';

/** Returns an error message if `rowCount` is outside the `expectRows` of `command`. */
export function describeUnexpectedRowCount(command: Command, rowCount: number): string | undefined {
  if (!('expectRows' in command)) return undefined;
  const violation = describeRowCountViolation(rowCount, command.expectRows);
  if (!violation) return undefined;
  const subject =
    command.kind === 'sql'
      ? 'The SQL'
      : `${command.kind === 'update' ? 'Update of' : 'Delete from'} "${command.table.name}"`;
  return `${subject} matched ${violation}`;
}
