import type { Command } from '#connector';
import type { JsonObject } from '#json';
import { createStepFailure } from './errors.ts';

export type UpsertCommand = Extract<Command, { kind: 'upsert' }>;
/** A write that changes every one of its rows in the same way. Writers split an upsert into such writes. */
export type TableCommand = Exclude<Extract<Command, { table: unknown }>, UpsertCommand>;
export type UserCommand = Exclude<Command, TableCommand | UpsertCommand>;

export const SQL_OPERATORS = {
  eq: '=',
  ne: '<>',
  gt: '>',
  gte: '>=',
  lt: '<',
  lte: '<=',
} as const;

export function isTableCommand(command: Command): command is TableCommand {
  return 'table' in command && command.kind !== 'upsert';
}

export function getColumn<C extends { readonly name: string }>(
  table: { readonly sql: string; readonly columns: readonly C[] },
  name: string,
): C {
  const column = table.columns.find((candidate) => candidate.name === name);
  if (!column) throw createStepFailure(`Table ${table.sql} has no column "${name}".`);
  return column;
}

export function requireParameters(names: readonly string[], parameters: JsonObject): void {
  const missingName = names.find((name) => !Object.hasOwn(parameters, name));
  if (missingName !== undefined) throw createStepFailure(`The parameter @${missingName} has no value.`);
}
