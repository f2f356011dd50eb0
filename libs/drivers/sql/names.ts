import { FabricError } from '#errors';

/** A table or routine that a name may refer to. */
export interface NameCandidate {
  readonly schema: string;
  readonly name: string;
  readonly sql: string;
  /** Whether the search path resolves the name without its schema. */
  readonly isVisible: boolean;
}

interface Identifier {
  readonly text: string;
  readonly isQuoted: boolean;
}

const IDENTIFIER_PATTERN = String.raw`("(?:[^"]|"")+"|\[[^\]]+\]|[^".]+)`;
const QUALIFIED_NAME = new RegExp(`^(?:${IDENTIFIER_PATTERN}\\.)?${IDENTIFIER_PATTERN}$`);

/** Splits `input` into an optional schema and a name. If it is not a valid qualified name, all of it is the name. */
function parseQualifiedName(input: string): { schema?: Identifier; name: Identifier } {
  const [, schema, name] = QUALIFIED_NAME.exec(input) ?? [];
  const parseIdentifier = (part: string): Identifier => {
    if (part.startsWith('"')) return { text: part.slice(1, -1).replaceAll('""', '"'), isQuoted: true };
    // SQL Server's brackets do not make a name case-sensitive.
    return { text: part.replace(/^\[(.+)\]$/s, '$1'), isQuoted: false };
  };
  return name
    ? { schema: schema ? parseIdentifier(schema) : undefined, name: parseIdentifier(name) }
    : { name: { text: input, isQuoted: false } };
}

/** Lists the object names that `input` can mean: its unqualified name, and the whole text. */
export function listNameVariants(input: string): [string, string] {
  return [parseQualifiedName(input).name.text, input];
}

/**
 * Returns the candidate that `input` refers to, and throws if it is ambiguous. The search path takes precedence, and
 * then an exact match over a case-insensitive one.
 */
export function resolveName<T extends NameCandidate>(
  candidates: readonly T[],
  input: string,
  formatCandidate: (candidate: T) => string,
): T | undefined {
  const { schema, name } = parseQualifiedName(input);
  const isMatch = (actual: string, { text, isQuoted }: Identifier): boolean =>
    isQuoted ? actual === text : actual.toLowerCase() === text.toLowerCase();
  let matchingCandidates = candidates.filter(
    (candidate) => isMatch(candidate.name, name) && (!schema || isMatch(candidate.schema, schema)),
  );
  if (matchingCandidates.length === 0)
    matchingCandidates = candidates.filter((candidate) => candidate.name === input || candidate.sql === input);
  const preferences: ((candidate: T) => boolean)[] = [
    (candidate) => (schema ? candidate.schema === schema.text : candidate.isVisible),
    (candidate) => candidate.name === name.text,
  ];
  for (const isPreferred of preferences)
    if (matchingCandidates.some(isPreferred)) matchingCandidates = matchingCandidates.filter(isPreferred);
  if (matchingCandidates.length <= 1) return matchingCandidates[0];
  throw new FabricError(
    'INVALID_FIELD',
    `sourceName "${input}" is ambiguous: it could mean ${matchingCandidates.map(formatCandidate).join(' or ')}.`,
    {
      pointer: '/sourceName',
      hint: 'Set "sourceName" to one of these names.',
    },
  );
}
