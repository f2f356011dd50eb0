import type { Definition, JsonObject, Step } from '#client';

// The server cannot plan a definition without its parameters, so the console derives the graph from the steps'
// references.

/** Matches a string literal or a comment, to skip it, or else a variable and the constant keys that follow it. */
const EXPRESSION_TOKEN =
  /"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\/\/.*|(?<![\w.?])(has\(\s*)?(\w+)((?:\s*(?:\.\??\s*\w+\b(?!\s*\()|\[\??\s*["'][^"']*["']\s*\]))+)/g;
const MEMBER_KEY = /["']([^"']*)["']|(\w+)/g;

interface ValuePath {
  readonly segments: readonly string[];
  /** Whether the reader handles a missing value. */
  readonly isOptional: boolean;
}

export function listDependencyIds(step: Step): string[] {
  const dependencyIds = new Set([
    ...(step.dependsOn ?? []),
    ...listReferencedNames('steps', step),
    ...listReferencedNames('outcomes', step),
  ]);
  return [...dependencyIds].filter((id) => id !== step.id);
}

export function listParameterNames(steps: readonly Step[]): string[] {
  return [...new Set(steps.flatMap((step) => listReferencedNames('parameters', step)))];
}

/** Returns the `parameterSchema` of a definition, or else a schema of the parameters that its steps read. */
export function getParameterSchema({ parameterSchema, steps }: Definition): JsonObject {
  return parameterSchema ?? buildUntypedSchema(listParameterNames(steps));
}

/** Returns a JSON Schema of the fields that `steps` and `output` read from the signal of the `wait` step `waitStepId`. */
export function inferSignalSchema(waitStepId: string, steps: readonly Step[], output?: unknown): JsonObject {
  const paths = [...steps.flatMap(listStepPaths), ...listReferencePaths(output)].filter(
    ({ segments: [root, stepId, member, name] }) =>
      root === 'steps' && stepId === waitStepId && member === 'body' && name,
  );
  const getName = ({ segments }: ValuePath): string => segments[3]!;
  const optionalNames = new Set(paths.filter(({ isOptional }) => isOptional).map(getName));
  const names = [...new Set(paths.map(getName))];
  return { ...buildUntypedSchema(names), required: names.filter((name) => !optionalNames.has(name)) };
}

/** Returns a JSON Schema with an optional property of any type for each of `names`. */
function buildUntypedSchema(names: readonly string[]): JsonObject {
  return { properties: Object.fromEntries(names.map((name) => [name, {}])) };
}

/** Returns NAME for each path of `step` that starts with `root.NAME`. */
function listReferencedNames(root: string, step: Step): string[] {
  return listStepPaths(step).flatMap(({ segments: [first, name] }) => (first === root && name ? [name] : []));
}

/** Returns the paths in the references, expressions and conditions of `step`. */
function listStepPaths(step: Step): ValuePath[] {
  const { when, successWhen, compensationSuccessWhen, retryWhen, poll } = step as Record<string, unknown> &
    Step & { poll?: { until?: unknown } };
  const conditions = [when, successWhen, compensationSuccessWhen, retryWhen, poll?.until];
  const filterKeys = typeof when === 'object' ? Object.keys(when) : [];
  return [
    // The steps and the output of a subsaga have a scope of their own.
    ...listReferencePaths({ ...step, steps: undefined, output: undefined }),
    ...filterKeys.map(parseDottedPath),
    ...conditions.flatMap(listExpressionPaths),
  ];
}

function listReferencePaths(value: unknown): ValuePath[] {
  if (typeof value !== 'object' || value === null) return [];
  const members = Object.entries(value);
  const [key, operand] = members.length === 1 ? members[0]! : [];
  if (key === '$literal') return [];
  if (key === '$cel') return listExpressionPaths(operand);
  return key === '$from'
    ? [parseDottedPath(String(operand))]
    : members.flatMap(([, member]) => listReferencePaths(member));
}

function parseDottedPath(text: string): ValuePath {
  return { segments: text.split('.'), isOptional: false };
}

function listExpressionPaths(text: unknown): ValuePath[] {
  if (typeof text !== 'string') return [];
  return [...text.matchAll(EXPRESSION_TOKEN)].flatMap(([, presenceTest, variable, members]) => {
    if (!variable) return [];
    const keys = [...members!.matchAll(MEMBER_KEY)].map(([, quotedKey, field]) => quotedKey ?? field!);
    return { segments: [variable, ...keys], isOptional: presenceTest !== undefined || members!.includes('?') };
  });
}
