import { type JsonObject, parseJsonAsWritten } from '#client';
import type { Catalog } from '../catalog/catalog.ts';

/** Keywords that the server accepts as identifiers only in brackets. */
const RESERVED_WORDS = new Set(
  `all alter and any as asc begin between by case collate commit create cross current_date current_timestamp declare
  delete desc distinct drop else end escape except exec execute exists fetch for from full grant group having in inner
  insert intersect into is join left like merge not null on option or order outer over percent pivot right rollback
  select set shutdown some tablesample then top truncate union unpivot update values when where with`.split(/\s+/),
);
const TOKEN_PATTERN = /'[^']*'|--.*|\/\*[^]*?\*\/|\[((?:[^\]]|\]\])*)\]|"([^"]*)"|(@*)([\p{L}\p{N}_$#]+)/gu;
const INNERMOST_PARENTHESES = /\([^()]*\)/;
const DECLARATION_PATTERN = /(?<![@\w])declare\b([^]*?)(?=;|(?<![@\w])(?:declare|set|select|with)\b|$)/g;

export function quoteName(name: string): string {
  return /^[a-z_]\w*$/i.test(name) && !RESERVED_WORDS.has(name.toLowerCase()) ? name : bracketName(name);
}

export function buildPreviewSql(table: string): string {
  return `SELECT TOP 100 *\nFROM ${bracketName(table)}`;
}

function bracketName(name: string): string {
  return `[${name.replaceAll(']', ']]')}]`;
}

/**
 * Returns the statement's `@name` parameters, and the inputs of the procedures and vector tables that it references.
 */
export function listSqlParameters(
  sql: string,
  { sources, capabilities }: Pick<Catalog, 'sources' | 'capabilities'>,
): string[] {
  const inputs = new Map<string, string>();
  const names = new Set<string>();
  const addInput = (name: string): unknown => inputs.has(name.toLowerCase()) || inputs.set(name.toLowerCase(), name);
  const variableNames = listVariableNames(sql);
  for (const [, bracketedName, quotedName, sigil, word] of sql.matchAll(TOKEN_PATTERN)) {
    if (sigil === '@') {
      if (!variableNames.has(word!.toLowerCase())) addInput(word!);
    } else names.add((bracketedName?.replaceAll(']]', ']') ?? quotedName ?? word ?? '').toLowerCase());
  }
  for (const { tableName, dataSourceName, parameters = [] } of capabilities) {
    if (!names.has(tableName.toLowerCase())) continue;
    for (const { name } of parameters) addInput(name);
    if (sources.find(({ name }) => name === dataSourceName)?.type === 'VectorDb') ['vector', 'k'].forEach(addInput);
  }
  return [...inputs.values()];
}

/** Returns the lower-case names of the variables that `sql` declares. */
function listVariableNames(sql: string): Set<string> {
  let code = sql.replaceAll(TOKEN_PATTERN, (token, _bracketedName, _quotedName, _sigil, word) => (word ? token : ' '));
  while (INNERMOST_PARENTHESES.test(code)) code = code.replaceAll(new RegExp(INNERMOST_PARENTHESES, 'g'), ' ');
  const declarations = code.toLowerCase().matchAll(DECLARATION_PATTERN);
  return new Set(
    [...declarations].flatMap(([, list]) => list!.split(',').map((item) => /@([^\s=]*)/.exec(item)?.[1] ?? '')),
  );
}

/** Parses `text` as JSON, or returns it as a string if it is not valid JSON. */
export function parseParameterValue(text: string): JsonObject[string] {
  try {
    return parseJsonAsWritten(text);
  } catch {
    return text;
  }
}
