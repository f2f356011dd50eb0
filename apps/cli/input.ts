import { readFile } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import { type Json, type JsonObject, parseJson, parseJsonAsWritten } from '#client';
import { UsageError } from './exit.ts';

const JSON_STRING = /"(?:[^"\\]|\\.)*"/.source;
/**
 * Matches one `name=value`. A comma ends the value only before the next `name=`, and never inside single quotes or a
 * JSON string.
 */
const PAIR_PATTERN = new RegExp(
  String.raw`\s*@?([^=,\s]+)=('[^']*'|(?=["[{])(?:${JSON_STRING}|[^"])*?|.*?)(?:,(?=\s*@?[\p{L}_][\p{L}\p{N}_]*=)|$)`,
  'gsuy',
);
/**
 * Matches values that are parsed as JSON. `007` and `1e5` stay strings, since they are more often codes than numbers.
 */
const JSON_VALUE = /^(-?(0|[1-9]\d*)(\.\d+)?|true|false|null|".*"|\[.*\]|\{.*\})$/s;

/** Reads a file, or the standard input if `path` is `-`. Throws on invalid UTF-8 rather than sending corrupted text. */
export async function readText(path: string): Promise<string> {
  const bytes = await (path === '-' ? buffer(process.stdin) : readFile(path));
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw new Error(`${describePath(path)} is not UTF-8 text.`);
  }
}

/** Reads one JSON value from a file in JSON or YAML. */
export async function readJson(path: string): Promise<Json> {
  const text = await readText(path);
  if (!isYaml(path, text)) return parseJsonInput(text, describePath(path));
  const { parseYamlDocuments } = await import('#client/resources');
  const documents = parseYamlDocuments(text, describePath(path));
  if (documents.length !== 1)
    throw new Error(`${describePath(path)} must contain one YAML document, but contains ${documents.length}.`);
  return documents[0]!.value;
}

/** Decides by the extension. Without a known one, as for the standard input, YAML must start like a block collection. */
export function isYaml(path: string, text: string): boolean {
  return /\.ya?ml$/i.test(path) || (!/\.json$/i.test(path) && /^\s*(#|---|-\s|[\w$]+:\s)/.test(text));
}

export function parseJsonInput(text: string, origin: string): Json {
  try {
    return parseJson(text);
  } catch (error) {
    throw new Error(`${origin} is not JSON: ${(error as Error).message}.`);
  }
}

export async function readObject<Body = JsonObject>(path: string): Promise<Body> {
  return requireObject(await readJson(path), path) as Body;
}

/** Reads a file that contains either a complete saga request or only its array of steps. */
export async function readSaga<Body>(path: string): Promise<Body> {
  const json = await readJson(path);
  return (Array.isArray(json) ? { steps: json } : requireObject(json, path)) as Body;
}

/** Returns the SQL from `--sql`, `--file` or the positional `argument`. Exactly one of them must be set. */
export async function readSql({ sql, file }: { sql?: string; file?: string }, argument?: string): Promise<string> {
  if ([sql, file, argument].filter((source) => source !== undefined).length !== 1)
    throw new UsageError('Pass the SQL exactly once, with --sql or --file.');
  return sql ?? argument ?? readText(file!);
}

/** Parses the values of an option such as `--param a=1,b=two`. */
export function parsePairs(lists: readonly string[] | undefined): JsonObject | undefined {
  return (
    lists &&
    Object.fromEntries(
      lists.flatMap((list) => {
        const pairs = [...list.matchAll(PAIR_PATTERN)];
        if (pairs.length === 0) throw new UsageError(`"${list}" is not of the form name=value.`);
        return pairs.map(([, name, value]) => [name!, parseValue(value!)]);
      }),
    )
  );
}

/** Returns `body` with the defined properties of `options` overriding its own. */
export function applyOverrides<Body extends object>(body: Body, options: object): Body {
  return { ...body, ...Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined)) };
}

function parseValue(text: string): Json {
  if (/^'.*'$/s.test(text)) return text.slice(1, -1);
  try {
    return JSON_VALUE.test(text) ? parseJsonAsWritten(text) : text;
  } catch {
    // Not JSON after all, such as the LIKE pattern [a-c].
    return text;
  }
}

function requireObject(json: Json, path: string): JsonObject {
  if (Array.isArray(json) || typeof json !== 'object' || json === null)
    throw new Error(`${describePath(path)} must contain a JSON object.`);
  return json as JsonObject;
}

function describePath(path: string): string {
  return path === '-' ? 'The standard input' : path;
}
