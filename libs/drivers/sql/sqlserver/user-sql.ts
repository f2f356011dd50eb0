import { isJsonNumber, type Json, type JsonObject } from '#json';
import { requireParameters } from '../../base/commands.ts';
import { toText } from '../../base/values.ts';
import { createEmptyListFormatter, createSqlMasker, expandInLists, type InListSyntax } from '../in-lists.ts';
import type { UserSqlSyntax } from '../multi-statement/dialect.ts';
import { toDecimalLiteral } from '../values.ts';
import { MAX_DECIMAL_DIGITS } from './types.ts';
import { buildTextLiteral } from './values.ts';

export interface Binding {
  readonly name: string;
  readonly type: string;
  readonly sql: string;
}

const TOKEN_PATTERN =
  /--[^\n]*|\/\*[^]*?(?:\*\/|$)|'[^']*'?|"[^"]*"?|\[(?:[^\]]|\]\])*\]?|[@#]*[\p{L}_][\p{L}\d_$#@]*|[,;()]/gu;
/** Tokens that start a statement, and therefore end a DECLARE. */
const STATEMENT_KEYWORDS =
  /^(?:;|select|insert|update|delete|merge|set|if|while|begin|exec|execute|with|throw|print|return)$/;
const TRANSACTION_CONTROL = /^(?:commit|rollback|use|(?:begin|save) (?:tran|transaction|distributed)) /;
const MAX_SIZED_NVARCHAR_LENGTH = 4000;
const ISNULL_OPERAND = /\bisnull\s*\([\s(]*@([\p{L}\d_$#@]+)(?=[\s)]*,)/giu;
const ASSIGNED_VARIABLE =
  /(?:\b(?:set|select)|,)\s*@([\p{L}\d_$#@]+)\s*[-+*/%&|^]?=|@([\p{L}\d_$#@]+)\s+out(?:put)?\b/giu;

// The values are written as literals because a batch accepts at most 2,100 parameters.
const IN_LIST_SYNTAX: InListSyntax = {
  maskSql: createSqlMasker(TOKEN_PATTERN, /^(?:--|\/\*)/),
  formatValue: (value, name) => buildTypedLiteral(value, `@${name}`).sql,
  // An untyped NULL is an int, to which the other operand would be converted.
  formatPredicate: createEmptyListFormatter('SELECT CONVERT(nvarchar(1), NULL) WHERE 1 = 0'),
};

/** Runs user SQL as one batch, without splitting it, because variables and blocks span statements. */
export const sqlServerUserSql: UserSqlSyntax = {
  listSqlParameters,
  validateSql(sql) {
    const lowercaseTokens = tokenizeSql(sql).map((token) => token.toLowerCase());
    if (lowercaseTokens.every((lowercaseToken) => lowercaseToken === ';')) return 'The SQL contains no statement.';
    const controlKeyword = lowercaseTokens.find(
      (lowercaseToken, index) =>
        lowercaseTokens[index - 1] !== '(' &&
        TRANSACTION_CONTROL.test(`${lowercaseToken} ${lowercaseTokens[index + 1]} `),
    );
    return (
      controlKeyword &&
      `A step is one transaction in one database, so its SQL cannot contain ${controlKeyword.toUpperCase()}.`
    );
  },
  buildStatements(originalText, parameters) {
    const text = inlineNullOperands(expandInLists(originalText, parameters, IN_LIST_SYNTAX), parameters);
    const names = listSqlParameters(text);
    requireParameters(names, parameters);
    const bindings = names.map((name) => ({ name, ...buildTypedLiteral(parameters[name] ?? null, `@${name}`) }));
    // After a procedure call, @@ROWCOUNT reflects only the procedure's last statement.
    const isCall = tokenizeSql(text).some((token) => /^exec(?:ute)?$/i.test(token));
    return [{ verb: isCall ? 'call' : 'update', sql: wrapInExecuteSql(text, bindings) }];
  },
};

/** Wraps `text` in sp_executesql, so that its settings and temporary tables do not outlive it. */
export function wrapInExecuteSql(text: string, bindings: readonly Binding[] = []): string {
  const variables = bindings.map(({ type, sql }, index) => `, @kiwi_${index} ${type} = ${sql}`).join('');
  const declarationsSql = buildTextLiteral(bindings.map(({ name, type }) => `@${name} ${type}`).join(', '));
  const parameterArguments =
    bindings.length > 0 ? [declarationsSql, ...bindings.map((_binding, index) => `@kiwi_${index}`)] : [];
  return `DECLARE @kiwi_sql nvarchar(max) = ${buildTextLiteral(text)}${variables}; EXEC sp_executesql ${['@kiwi_sql', ...parameterArguments].join(', ')}`;
}

/**
 * Replaces a null parameter that is the first argument of ISNULL with the literal NULL. ISNULL converts its result to
 * the type of that argument unless it is a literal NULL, and no declared type preserves every column's values.
 */
function inlineNullOperands(sql: string, parameters: JsonObject): string {
  if (!Object.values(parameters).includes(null)) return sql;
  const maskedSql = IN_LIST_SYNTAX.maskSql(sql);
  const assignedNames = new Set(
    maskedSql.matchAll(ASSIGNED_VARIABLE).map(([, target, output]) => (target ?? output)!.toLowerCase()),
  );
  const isInlined = (name: string): boolean => parameters[name] === null && !assignedNames.has(name.toLowerCase());
  const offsets = new Set(
    maskedSql
      .matchAll(ISNULL_OPERAND)
      .filter(([, name]) => isInlined(name!))
      .map(({ 0: match, index }) => index + match.indexOf('@')),
  );
  return sql.replace(TOKEN_PATTERN, (token, offset: number) => (offsets.has(offset) ? 'NULL' : token));
}

function tokenizeSql(sql: string): string[] {
  return Array.from(sql.matchAll(TOKEN_PATTERN), ([token]) => token).filter((token) => !/^(?:--|\/\*)/.test(token));
}

/** Returns the `@names` that `sql` uses without declaring them. */
function listSqlParameters(sql: string): string[] {
  const tokens = tokenizeSql(sql);
  const declaredNames = new Set<string>();
  let [isDeclaring, depth] = [false, 0];
  for (const [index, token] of tokens.entries()) {
    const lowercaseToken = token.toLowerCase();
    depth += Number(lowercaseToken === '(') - Number(lowercaseToken === ')');
    if (depth > 0) continue;
    isDeclaring = lowercaseToken === 'declare' || (isDeclaring && !STATEMENT_KEYWORDS.test(lowercaseToken));
    if (isDeclaring && (lowercaseToken === 'declare' || lowercaseToken === ','))
      declaredNames.add(tokens[index + 1]?.toLowerCase() ?? '');
  }
  const names = tokens.filter((token) => /^@[^@]/.test(token) && !declaredNames.has(token.toLowerCase()));
  return [...new Set(names)].map((token) => token.slice(1));
}

function buildTypedLiteral(value: Json, name: string): Omit<Binding, 'name'> {
  if (value === null) return { type: 'nvarchar(max)', sql: 'NULL' };
  if (typeof value === 'boolean') return { type: 'bit', sql: value ? '1' : '0' };
  const text = isJsonNumber(value) ? toDecimalLiteral(String(value)) : toText(value, name);
  if (!isJsonNumber(value)) {
    return {
      type: `nvarchar(${text.length > MAX_SIZED_NVARCHAR_LENGTH ? 'max' : MAX_SIZED_NVARCHAR_LENGTH})`,
      sql: buildTextLiteral(text),
    };
  }
  const [, integerPart, fraction = ''] = /^-?(\d+)(?:\.(\d+))?$/.exec(text) ?? [];
  const digitCount = (integerPart?.length ?? Infinity) + fraction.length;
  if (digitCount > MAX_DECIMAL_DIGITS) return { type: 'float', sql: Number(text).toExponential() };
  const bitCount = fraction ? undefined : [32, 64].find((width) => BigInt.asIntN(width, BigInt(text)) === BigInt(text));
  return {
    type: bitCount === 32 ? 'int' : bitCount ? 'bigint' : `decimal(${digitCount},${fraction.length})`,
    sql: text,
  };
}
