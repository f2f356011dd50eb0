import { ExactNumber } from '#json';
import type { Json, JsonObject } from '../values.ts';

const MASK = '********';
/** Matches `$${`, which is a literal `${`, and anything else that starts like a variable. */
const VARIABLE_PATTERN = /\$\$\{|\$\{([A-Za-z_]\w*)\}|\$\{/g;

export type Environment = Readonly<Record<string, string | undefined>>;
type TextMapper = (text: string, path: readonly string[]) => string;

/** Returns `resource` with its variables replaced. Calls `reportError` for each that is unset or malformed. */
export function substituteVariables(
  resource: JsonObject,
  environment: Environment,
  reportError: (path: readonly string[], message: string) => void,
): JsonObject {
  return mapVariableFields(resource, (text, path) =>
    text.replace(VARIABLE_PATTERN, (match, name: string | undefined) => {
      if (match === '$${') return '${';
      if (name !== undefined && Object.hasOwn(environment, name)) return environment[name]!;
      reportError(
        path,
        name === undefined
          ? 'A variable is written ${NAME}. For a literal "${", write "$${".'
          : `The environment variable ${name} is not set.`,
      );
      return match;
    }),
  );
}

/** Returns `resource` with a new variable in place of each mask, and adds their names to `variableNames`. */
export function replaceMasks(resource: JsonObject, variableNames: Set<string>): JsonObject {
  return mapVariableFields(resource, (text, path) =>
    text
      .replaceAll('${', () => '$${')
      .replaceAll(MASK, () => {
        const field = path.at(-1) === 'connectionStringTemplate' ? 'secret' : path.at(-1)!;
        const baseName = toVariableName(`${resource.name as string}_${field}`);
        let name = baseName;
        for (let suffix = 2; variableNames.has(name); suffix++) name = `${baseName}_${suffix}`;
        variableNames.add(name);
        return `\${${name}}`;
      }),
  );
}

function toVariableName(text: string): string {
  const words = text.replace(/([a-z])([A-Z])/g, '$1_$2').replace(/[^A-Za-z\d]+/g, '_');
  return words.replace(/^(?=\d)/, '_').toUpperCase();
}

/** Maps the strings that take variables: all of a source, and a definition's secrets. `${` elsewhere may be SQL or data. */
function mapVariableFields(resource: JsonObject, mapText: TextMapper): JsonObject {
  const kind = typeof resource.kind === 'string' ? resource.kind.toLowerCase() : undefined;
  const isSecretField = (path: string): boolean =>
    /^(webhookUrl$|(steps\/\d+\/)+\w*[hH]eaders\/)/.test(path) ||
    (resource.sensitive !== undefined && path.startsWith('schedule/parameters'));
  const takesVariables = (path: readonly string[]): boolean =>
    kind === 'datasource' || (kind === 'definition' && isSecretField(path.join('/')));
  return mapStrings(resource, [], (text, path) => (takesVariables(path) ? mapText(text, path) : text)) as JsonObject;
}

function mapStrings(value: Json, path: readonly string[], mapText: TextMapper): Json {
  if (typeof value === 'string') return mapText(value, path);
  if (Array.isArray(value)) return value.map((item, index) => mapStrings(item, [...path, String(index)], mapText));
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([name, member]) => [name, mapStrings(member, [...path, name], mapText)]),
  );
}

export function isObject(value: Json): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value) && !(value instanceof ExactNumber);
}
