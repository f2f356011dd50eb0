import type { Json } from '#json';
import { requireParameters } from '../../base/commands.ts';
import { createEmptyListFormatter, createSqlMasker, expandInLists } from '../in-lists.ts';
import { formatStatement, listParameterNames, type ParsedStatement, StatementBuilder } from '../statement-builder.ts';
import type { UserSqlSyntax } from './dialect.ts';

export interface SplitterSyntax {
  /** Matches comments, quoted text, `@name` parameters, words and semicolons. */
  readonly tokens: RegExp;
  /**
   * Returns an error message if a step cannot contain a statement that starts with `leadingText`, which is lowercase.
   */
  validateStatement(leadingText: string, keepsReceipts: boolean): string | undefined;
  /** Formats `value` as a literal that cannot inject SQL in any position, even inside quotes. */
  formatLiteral(value: Json, name: string): string;
}

/** An executable comment, which starts with `!` or `M!`, counts as an ordinary token. */
const COMMENT_PATTERN = /^(?:--|#|\/\*(?!m?!))/;

/** Handles a user's SQL for a database that executes one statement at a time, with parameters inlined as literals. */
export function createStatementSplitter(syntax: SplitterSyntax): UserSqlSyntax {
  const inListSyntax = {
    maskSql: createSqlMasker(syntax.tokens, /^(?:--|#|\/\*)/),
    formatValue: (value: Json, name: string) => syntax.formatLiteral(value, `@${name}`),
    formatPredicate: createEmptyListFormatter('SELECT NULL FROM (SELECT 1) AS kiwi_empty WHERE 1 = 0'),
  };
  return {
    listSqlParameters: (sql) => listParameterNames(splitStatements(sql, syntax)),
    validateSql(sql, keepsReceipts) {
      const statements = splitStatements(sql, syntax);
      if (statements.length === 0) return 'The SQL contains no statement.';
      return statements
        .map(({ leadingTokens }) => syntax.validateStatement(leadingTokens.join(' '), keepsReceipts))
        .find(Boolean);
    },
    buildStatements: (text, parameters) =>
      splitStatements(expandInLists(text, parameters, inListSyntax), syntax).map((statement) => {
        requireParameters(statement.parameterNames, parameters);
        const sql = formatStatement(statement, (name) => syntax.formatLiteral(parameters[name] ?? null, `@${name}`));
        return { verb: statement.leadingTokens[0] ?? '', sql };
      }),
  };
}

function splitStatements(sql: string, { tokens }: SplitterSyntax): ParsedStatement[] {
  const builder = new StatementBuilder(sql);
  const statements: ParsedStatement[] = [];
  for (const { 0: token, index } of sql.matchAll(tokens)) {
    if (token === ';') statements.push(builder.endStatement(index));
    else if (/^@[\p{L}_]/u.test(token)) builder.addParameter(index, index + token.length);
    else if (!COMMENT_PATTERN.test(token.toLowerCase())) builder.addToken(token);
  }
  statements.push(builder.endStatement(sql.length));
  return statements.filter(({ leadingTokens, parameterNames }) => leadingTokens.length + parameterNames.length > 0);
}
