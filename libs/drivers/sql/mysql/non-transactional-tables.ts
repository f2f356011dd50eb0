import type { UserCommand } from '../../base/commands.ts';
import type { Session } from '../multi-statement/dialect.ts';
import { HAS_TRANSACTIONS, qualifyName, SYSTEM_SCHEMAS } from './catalog.ts';
import { buildTextLiteral } from './values.ts';

const MAX_IDENTIFIER_LENGTH = 64;
const WRITE_KEYWORDS = ['insert', 'replace', 'update', 'delete'];

/**
 * Returns a non-transactional table that `command` may write to, directly or through routines and views. A rollback
 * would not revert such a write. Every table named in a write statement counts, so false positives are possible.
 */
export async function findNonTransactionalTable(
  session: Session,
  command: UserCommand,
  tokens: RegExp,
): Promise<string | undefined> {
  const schemas = new Set<string>();
  const visitedBodies = new Set<string>();
  for (
    let texts = [command.kind === 'sql' ? command.text : `CALL ${command.procedure.sourceName}`];
    texts.length > 0;
  ) {
    const statements = texts.flatMap((text) => tokenizeStatements(text, tokens));
    const calledNames = listIdentifiers(statements.map(listCalledTokens));
    const writtenNames = listIdentifiers(statements.filter(isWriteStatement));
    for (const name of listIdentifiers(statements)) schemas.add(name);
    const buildObjectCondition = (schema: string, name: string, names: readonly string[]): string =>
      `${schema} NOT IN ${SYSTEM_SCHEMAS} AND (${schema} = database() OR ${buildInCondition(schema, [...schemas])}) AND ${buildInCondition(name, names)}`;
    const [[schema, table] = []] =
      await session.queryRows(`SELECT TABLE_SCHEMA, TABLE_NAME FROM information_schema.TABLES
      WHERE ${buildObjectCondition('TABLE_SCHEMA', 'TABLE_NAME', writtenNames)} AND TABLE_TYPE <> 'SEQUENCE' AND NOT ${HAS_TRANSACTIONS}`);
    if (table) return qualifyName(schema!, table);
    const bodies = [
      ...(await session.queryRows(`SELECT ROUTINE_DEFINITION FROM information_schema.ROUTINES
        WHERE ${buildObjectCondition('ROUTINE_SCHEMA', 'ROUTINE_NAME', calledNames)}`)),
      ...(await session.queryRows(`SELECT concat('DELETE FROM ', VIEW_DEFINITION) FROM information_schema.VIEWS
        WHERE ${buildObjectCondition('TABLE_SCHEMA', 'TABLE_NAME', writtenNames)}`)),
    ];
    texts = bodies.flatMap(([body]) => (body && !visitedBodies.has(body) ? [body] : []));
    for (const text of texts) visitedBodies.add(text);
  }
  return undefined;
}

function tokenizeStatements(text: string, tokens: RegExp): string[][] {
  const statements: string[][] = [[]];
  for (const [token] of text.toLowerCase().matchAll(tokens)) {
    if (token === ';') statements.push([]);
    else statements.at(-1)!.push(token);
  }
  return statements;
}

/** Whether `tokens` contain a write keyword. `INSERT()` and `REPLACE()` are functions, and `FOR UPDATE` only locks. */
function isWriteStatement(tokens: readonly string[]): boolean {
  return tokens.some(
    (token, index) => WRITE_KEYWORDS.includes(token) && tokens[index + 1] !== '(' && tokens[index - 1] !== 'for',
  );
}

/** Returns the tokens that may name a routine. CALL needs no parentheses, and a schema may precede the name. */
function listCalledTokens(tokens: readonly string[]): string[] {
  return tokens.filter(
    (_token, index) => tokens[index + 1] === '(' || tokens[index - 1] === 'call' || tokens[index - 2] === 'call',
  );
}

function listIdentifiers(statements: readonly string[][]): string[] {
  const names = statements.flat().flatMap((token) => /^[`"]?([^'@(#].*?)[`"]?$/s.exec(token)?.[1] ?? []);
  // An identifier cannot contain a character outside the Basic Multilingual Plane, and comparing the catalog with such
  // a character fails.
  return [...new Set(names)].filter((name) => name.length <= MAX_IDENTIFIER_LENGTH && !/[^\0-\uffff]/u.test(name));
}

function buildInCondition(column: string, names: readonly string[]): string {
  return `lower(${column}) IN (${names.map((name) => buildTextLiteral(name)).join(', ') || 'NULL'})`;
}
