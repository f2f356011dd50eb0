import { throwUnsupportedFeature } from '../errors.ts';
import { buildFoldSql } from '../semantics/collation.ts';
import { buildLikeRegex } from '../semantics/compare.ts';
import { INTEGER_BYTES } from '../semantics/conversions.ts';
import { coerceValue, deriveTextType } from '../semantics/convert.ts';
import { requireConstantText, foldConcatenation } from '../semantics/literals.ts';
import {
  createCall,
  createCastCall,
  buildFailIfSql,
  createIntegerLiteral,
  buildLetSql,
  listPlaceholders,
  createTextLiteral,
} from '../tree/build.ts';
import type { Expression } from '../tree/nodes.ts';
import { BIGINT, BINARY, FLOAT, INT, getTypeName, NTEXT, type SqlType, TEXT } from '../tree/types.ts';
import { type FunctionDefinition, type FunctionFamily, defineTemplateFunction } from './definition.ts';
import { buildJsonStringSql } from './json-text.ts';

const INVALID_LENGTH_MESSAGE = 'Invalid length passed to LEFT, RIGHT or SUBSTRING.';
/** The characters for codes 128 to 159 in Windows-1252, the code page of `CHAR` and `ASCII`. */
const WINDOWS_1252 = "'€\u0081‚ƒ„…†‡ˆ‰Š‹Œ\u008dŽ\u008f\u0090‘’“”•–—˜™š›œ\u009džŸ'";
const FIXED_BYTES: Partial<Record<SqlType['kind'], number>> = {
  ...INTEGER_BYTES,
  real: 4,
  float: 8,
  money: 8,
  date: 3,
  smalldatetime: 4,
  datetime: 8,
  guid: 16,
};
const UNQUOTED_PART = `CASE part[1] WHEN '[' THEN replace(part[2:-2], ']]', ']') WHEN '"' THEN replace(part[2:-2], '""', '"') ELSE part END`;
const HASH_FUNCTIONS = new Map(Object.entries({ MD5: 'md5', SHA: 'sha1', SHA1: 'sha1', SHA2_256: 'sha256' }));

const coerceAllToText = (args: readonly Expression[]): Expression[] => args.map((arg) => coerceValue(arg, TEXT));
const defineTrim = (name: string): FunctionDefinition => ({
  parameters: 'text, [characters]',
  bind: (invocation) => {
    const template = invocation.args.length > 1 ? (type: SqlType) => buildTrimSql(name, type) : `${name}($1, $2)`;
    return defineTemplateFunction('', [TEXT, TEXT], TEXT, template, [createTextLiteral(' ')]).bind(invocation);
  },
});
const SUBSTRING_FUNCTION = defineTemplateFunction(
  'text, start, [length]',
  [TEXT, BIGINT, BIGINT],
  TEXT,
  buildFailIfSql(
    '$3 < 0',
    INVALID_LENGTH_MESSAGE,
    'CASE WHEN $2 + $3 IS NOT NULL THEN $1[greatest($2, 1):greatest($2 + $3 - 1, 0)] END',
  ),
  [createIntegerLiteral(2 ** 31 - 1)],
);

function buildSoundexSql(value: string): string {
  const codes = `translate(regexp_replace(word[2:], '[HW]', '', 'g'), 'BFPVCGJKQSXZDTLMNRAEIOUY', '111122222222334556000000')`;
  const firstCodeSql = `translate(word[1], 'BFPVCGJKQSXZDTLMNR', '111122222222334556')`;
  const mergedCodesSql = `regexp_replace(${firstCodeSql} || ${codes}, '(1)1*|(2)2*|(3)3*|(4)4*|(5)5*|(6)6*', '\\1\\2\\3\\4\\5\\6', 'g')`;
  return buildLetSql(
    'word',
    `regexp_extract(upper(${value}), '^[A-Z]*')`,
    `rpad(word[1] || replace(${mergedCodesSql}[2:], '0', ''), 4, '0')`,
  );
}

/** STR drops fractional digits to fit the number in the length, and returns asterisks if it still does not fit. */
const STR_TEMPLATE = buildLetSql(
  'decimal_places',
  `greatest(least($3, 16, $2 - length(printf('%.0f', trunc(round($1, least($3, 16))))) - 1), 0)`,
  buildLetSql(
    'digits',
    `printf('%.' || decimal_places || 'f', round($1, CAST(decimal_places AS INTEGER)))`,
    `CASE WHEN $2 < 1 OR coalesce($3, -1) < 0 THEN NULL WHEN length(digits) > $2 THEN repeat('*', $2) ELSE lpad(digits, $2, ' ') END`,
  ),
);

function buildTrimSql(name: string, { collation }: SqlType): string {
  if (!collation) return `${name}($1, $2)`;
  const [value, characters] = ['$1', '$2'].map((operand) => buildFoldSql(operand, collation));
  const buildTrimmedLengthSql = (side: string): string =>
    name === side || name === 'trim' ? `(length(${value}) - length(${side}(${value}, ${characters})))` : '0';
  return `$1[${buildTrimmedLengthSql('ltrim')} + 1:length($1) - ${buildTrimmedLengthSql('rtrim')}]`;
}

function buildTranslateSql({ collation }: SqlType): string {
  const position = `instr(${buildFoldSql('$2', collation)}, ${buildFoldSql('letter', collation)})`;
  const letters = `list_transform(string_split($1, ''), lambda letter: coalesce($3[nullif(${position}, 0)], letter))`;
  return buildFailIfSql(
    'length($2) <> length($3)',
    'The second and third arguments of TRANSLATE must be equally long.',
    collation
      ? `CASE WHEN $2 || $3 IS NULL THEN NULL WHEN $1 = '' THEN '' ELSE array_to_string(${letters}, '') END`
      : 'translate($1, $2, $3)',
  );
}

function buildReplaceSql({ collation }: SqlType): string {
  if (!collation) return 'replace($1, $2, $3)';
  // Matches are found in the folded text, and the substrings between them are taken from the original text.
  const nextStateSql =
    'struct_pack(done := state.done || left(state.rest, length(piece)) || $3, rest := state.rest[length(piece) + length($2) + 1:])';
  const parts = `string_split(${buildFoldSql('$1', collation)}, ${buildFoldSql('$2', collation)})[:-2]`;
  const reduceSql = `list_reduce(${parts}, lambda state, piece: ${nextStateSql}, struct_pack(done := '', rest := $1))`;
  return `CASE WHEN $2 || $3 IS NULL THEN NULL WHEN $2 = '' THEN $1 ELSE ${buildLetSql('final', reduceSql, 'final.done || final.rest')} END`;
}

export const STRING_FUNCTIONS: FunctionFamily = {
  ASCII: defineTemplateFunction(
    'text',
    [TEXT],
    INT,
    `CASE WHEN unicode($1) > 255 THEN coalesce(127 + nullif(instr(${WINDOWS_1252}, $1[1]), 0), 63) ELSE nullif(unicode($1), -1) END`,
  ),
  CHAR: defineTemplateFunction(
    'code',
    [INT],
    TEXT,
    `CASE WHEN $1 BETWEEN 128 AND 159 THEN substr(${WINDOWS_1252}, $1 - 127, 1) WHEN $1 BETWEEN 0 AND 255 THEN chr($1) END`,
  ),
  CHARINDEX: defineTemplateFunction(
    'substring, text, [start]',
    [TEXT, TEXT, BIGINT],
    INT,
    ({ collation }) =>
      buildLetSql(
        'match_index',
        `instr(${buildFoldSql('$2', collation)}[greatest($3, 1):], ${buildFoldSql('$1', collation)}) + $3 * 0`,
        `CASE WHEN match_index IS NULL THEN NULL WHEN match_index = 0 OR $1 = '' THEN 0 ELSE match_index + greatest($3, 1) - 1 END`,
      ),
    [createIntegerLiteral(1)],
  ),
  CONCAT: {
    parameters: 'value, value, …',
    bind: ({ name, args }) => {
      const [type, texts] = [deriveTextType(args), coerceAllToText(args)];
      return (
        foldConcatenation(texts, type) ?? createCall(name, type, `concat(${listPlaceholders(args).join(', ')})`, texts)
      );
    },
  },
  CONCAT_WS: {
    parameters: 'separator, value, value, …',
    bind: ({ name, args }) =>
      createCall(
        name,
        deriveTextType(args),
        `concat_ws(coalesce($1, ''), ${listPlaceholders(args).slice(1).join(', ')})`,
        coerceAllToText(args),
      ),
  },
  DATALENGTH: {
    parameters: 'value',
    bind: ({ name }, value) => {
      const bytes = FIXED_BYTES[value.type.kind];
      if (bytes) return createCall(name, INT, `CASE WHEN $1 IS NOT NULL THEN ${bytes} END`, [value]);
      if (!['string', 'binary', 'null'].includes(value.type.kind))
        throwUnsupportedFeature(`DATALENGTH of a ${getTypeName(value.type)}`, 'CAST it to text first.');
      return createCastCall(name, INT, 'octet_length($1)', [coerceValue(value, BINARY)]);
    },
  },
  HASHBYTES: {
    parameters: 'algorithm, value',
    bind: ({ name }, algorithm, value) => {
      const hash =
        HASH_FUNCTIONS.get(requireConstantText(algorithm, 'The algorithm').toUpperCase()) ??
        throwUnsupportedFeature('This algorithm', 'Use MD5, SHA1 or SHA2_256.');
      return createCall(name, BINARY, `unhex(${hash}($1))`, [coerceValue(value, BINARY)]);
    },
  },
  LEFT: defineTemplateFunction(
    'text, length',
    [TEXT, BIGINT],
    TEXT,
    buildFailIfSql('$2 < 0', INVALID_LENGTH_MESSAGE, 'left($1, $2)'),
  ),
  LEN: defineTemplateFunction('text', [TEXT], INT, "length(rtrim($1, ' '))"),
  LOWER: defineTemplateFunction('text', [TEXT], TEXT, 'lower($1)'),
  LTRIM: defineTrim('ltrim'),
  NCHAR: defineTemplateFunction(
    'code',
    [INT],
    NTEXT,
    'CASE WHEN $1 BETWEEN 0 AND 55295 OR $1 BETWEEN 57344 AND 1114111 THEN chr($1) END',
  ),
  PATINDEX: {
    parameters: 'pattern, text',
    bind: ({ name, args }, pattern, value) => {
      const { collation } = deriveTextType(args);
      const subject = buildFoldSql('$2', collation);
      const lazyRegexSql = String.raw`'(?s)^(' || CASE WHEN starts_with($1, '.*') AND replace($1, '.*', '') <> '' THEN '.*?)' || regexp_replace($1, '^(\.\*)+', '') ELSE ')' || $1 END || '$'`;
      const position = `CASE regexp_matches(${subject}, ${lazyRegexSql}) WHEN true THEN length(regexp_extract(${subject}, ${lazyRegexSql}, 1)) + 1 WHEN false THEN 0 END`;
      return createCastCall(name, INT, position, [buildLikeRegex(pattern, collation), coerceValue(value, TEXT)]);
    },
  },
  QUOTENAME: defineTemplateFunction(
    'text, [quote]',
    [TEXT, TEXT],
    NTEXT,
    buildLetSql(
      'pair',
      "list_filter(['[]', '()', '<>', '{}', '\"\"', '''''', '``'], lambda marks: contains(marks, $2[1]))[1]",
      'CASE WHEN length($1) <= 128 THEN pair[1] || replace($1, pair[2], repeat(pair[2], 2)) || pair[2] END',
    ),
    [createTextLiteral('[')],
  ),
  PARSENAME: defineTemplateFunction(
    'name, part',
    [TEXT, INT],
    NTEXT,
    buildLetSql(
      'parts',
      String.raw`regexp_extract_all($1 || '.', '(\[(?:[^\]]|\]\])*\]|"(?:[^"]|"")*"|[^.]*)\.', 1)`,
      `CASE WHEN len(parts) <= 4 AND $2 > 0 THEN nullif(${buildLetSql('part', 'parts[- $2]', UNQUOTED_PART)}, '') END`,
    ),
  ),
  REPLACE: defineTemplateFunction('text, substring, replacement', [TEXT, TEXT, TEXT], TEXT, buildReplaceSql),
  REPLICATE: defineTemplateFunction('text, count', [TEXT, BIGINT], TEXT, 'CASE WHEN $2 >= 0 THEN repeat($1, $2) END'),
  REVERSE: defineTemplateFunction('text', [TEXT], TEXT, 'reverse($1)'),
  RIGHT: defineTemplateFunction(
    'text, length',
    [TEXT, BIGINT],
    TEXT,
    buildFailIfSql('$2 < 0', INVALID_LENGTH_MESSAGE, 'right($1, $2)'),
  ),
  RTRIM: defineTrim('rtrim'),
  SOUNDEX: defineTemplateFunction('text', [TEXT], TEXT, buildSoundexSql('$1')),
  SPACE: defineTemplateFunction('count', [INT], TEXT, "CASE WHEN $1 >= 0 THEN repeat(' ', least($1, 8000)) END"),
  STR: defineTemplateFunction('number, [length], [decimals]', [FLOAT, INT, INT], TEXT, STR_TEMPLATE, [
    createIntegerLiteral(10),
    createIntegerLiteral(0),
  ]),
  STRING_ESCAPE: {
    parameters: "text, 'json'",
    bind: ({ name }, value, kind) => {
      if (requireConstantText(kind, 'The type argument of STRING_ESCAPE').toLowerCase() !== 'json')
        throwUnsupportedFeature('This STRING_ESCAPE type', "Use 'json'.");
      return createCall(name, NTEXT, `${buildJsonStringSql('$1')}[2:-2]`, coerceAllToText([value]));
    },
  },
  STUFF: defineTemplateFunction(
    'text, start, length, replacement',
    [TEXT, BIGINT, BIGINT, TEXT],
    TEXT,
    "CASE WHEN $2 BETWEEN 1 AND length($1) AND $3 >= 0 THEN left($1, $2 - 1) || coalesce($4, '') || $1[$2 + $3:] END",
  ),
  SUBSTRING: {
    ...SUBSTRING_FUNCTION,
    bind: (invocation, value, ...range) => {
      if (value.type.kind !== 'binary') return SUBSTRING_FUNCTION.bind(invocation);
      const [start, length = createIntegerLiteral(2 ** 30)] = range.map((bound) => coerceValue(bound, BIGINT));
      const digits = [
        createCall('HEX', TEXT, 'hex($1)', [value]),
        createCall('*', BIGINT, '($1 * 2 - 1)', [start!]),
        createCall('*', BIGINT, '(CAST($1 AS BIGINT) * 2)', [length]),
      ];
      return createCall(invocation.name, BINARY, 'unhex($1)', [
        SUBSTRING_FUNCTION.bind({ ...invocation, args: digits }),
      ]);
    },
  },
  TRANSLATE: defineTemplateFunction('text, characters, translations', [TEXT, TEXT, TEXT], TEXT, buildTranslateSql),
  TRIM: {
    parameters: '[LEADING | TRAILING | BOTH] [characters FROM] text',
    modifiers: ['LEADING', 'TRAILING', 'BOTH'],
    bind: (invocation) =>
      defineTrim({ LEADING: 'ltrim', TRAILING: 'rtrim' }[invocation.modifiers[0] ?? ''] ?? 'trim').bind(invocation),
    arity: { min: 1, max: 2 },
  },
  UNICODE: defineTemplateFunction('text', [TEXT], INT, 'nullif(unicode($1), -1)'),
  // SQL Server does not convert ß to upper case.
  UPPER: defineTemplateFunction('text', [TEXT], TEXT, "replace(upper($1), 'ẞ', 'ß')"),
};
