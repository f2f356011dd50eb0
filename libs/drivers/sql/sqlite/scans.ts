import { quoteName } from '#connector';
import { formatPattern, type PatternSyntax, splitLikePattern } from '../../base/collated-patterns.ts';
import { NUMBER_PATTERN } from '../../base/values.ts';
import type { Operand } from '../select.ts';
import type { MultiStatementScanDialect } from '../multi-statement/dialect.ts';
import { collationCatalog } from './collations.ts';
import { isInteger, quoteText, parseNativeType } from './values.ts';

/** Distinct decimals with up to this many significant digits are distinct as REAL values. */
const EXACT_DIGITS = 15;
/** SQLite rejects a pattern of more than 50,000 bytes. */
const MAX_PATTERN_LENGTH = 10_000;
/** SQLite limits the depth of an expression, which each `OR` adds to. */
const MAX_PATTERN_COUNT = 100;
const GLOB_SYNTAX: PatternSyntax = {
  anyText: '*',
  anyCharacter: '?',
  formatCharacters: (characters) =>
    characters.length > 1 || '*?['.includes(characters[0]!) ? `[${characters.join('')}]` : characters[0]!,
};

/** Timestamps and booleans have several representations in SQLite, so only the query engine compares them. */
export const scanDialect: MultiStatementScanDialect = {
  collations: collationCatalog,
  quoteName,
  buildValueSql({ type }, sql) {
    if (type === 'Binary') return `iif(${sql} IS NULL, NULL, hex(${sql}))`;
    return type === 'string' ? `CAST(${sql} AS TEXT)` : sql;
  },
  getOperand({ type, nativeType = '' }, name) {
    const parsedType = parseNativeType(nativeType);
    if (type === 'string') return createTextOperand(name, parsedType.codec === 'text');
    if (parsedType.codec !== 'number') return undefined;
    if (type === 'int' || type === 'long' || type === 'decimal')
      return { sql: name, formatLiteral: formatExactLiteral };
    return type === 'double' && parsedType.columnType.type === 'double'
      ? { sql: name, formatLiteral: formatRealLiteral }
      : undefined;
  },
  buildOrderKey: ({ descending }, { sql }) => (descending ? `${sql} DESC` : sql),
};

function createTextOperand(name: string, hasTextAffinity: boolean): Operand {
  const sql = `CAST(${name} AS TEXT) COLLATE BINARY`;
  const formatLiteral = (value: string): string | undefined => (value.isWellFormed() ? quoteText(value) : undefined);
  return {
    sql,
    formatLiteral,
    // GLOB is used because LIKE ignores the case of ASCII letters.
    buildLikeSql: (pattern, isNegated) =>
      pattern.length > MAX_PATTERN_LENGTH || ['\0', '\u0001'].some((character) => pattern.includes(character))
        ? undefined
        : `${buildNulReplacementSql(sql)} ${isNegated ? 'NOT ' : ''}GLOB ${quoteText(
            formatPattern(
              splitLikePattern(pattern, (character) => [character]),
              GLOB_SYNTAX,
            ),
          )}`,
    // A column of text can also hold blobs, which sort after all text.
    indexed: hasTextAffinity ? { sql: name, formatLiteral, orElse: `${name} >= X''` } : undefined,
    // The only collation that ignores case is NOCASE, and it does not ignore trailing spaces.
    buildPatternMatchSql: (patterns) =>
      patterns.length > MAX_PATTERN_COUNT
        ? undefined
        : `(${patterns.map((tokens) => `${buildNulReplacementSql(sql)} GLOB ${quoteText(formatPattern(tokens, GLOB_SYNTAX))}`).join(' OR ')})`,
    // Both `lower` and NOCASE fold only ASCII letters, so this is the collation key of every text.
    buildLowercaseSql: () => ({ sql: `lower(${sql})` }),
  };
}

/**
 * Returns SQL that replaces NUL with U+0001. GLOB stops at the first NUL, and `replace` cannot search for it, so the
 * text is converted to JSON and back.
 */
function buildNulReplacementSql(textSqlExpression: string): string {
  const json = `replace(replace(json_quote(${textSqlExpression}), '\\\\', '\\u005c'), '\\u0000', '\\u0001')`;
  return `iif(instr(${textSqlExpression}, char(0)), json_extract(${json}, '$'), ${textSqlExpression})`;
}

function formatExactLiteral(value: string): string | undefined {
  if (isInteger(value)) return value;
  return value.replace(/\D/g, '').replace(/^0+|0+$/g, '').length <= EXACT_DIGITS ? formatRealLiteral(value) : undefined;
}

function formatRealLiteral(value: string): string | undefined {
  return NUMBER_PATTERN.test(value) ? `kiwi_real('${value}')` : undefined;
}
