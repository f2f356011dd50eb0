import type { JsonObject } from '../values.ts';
import { type Environment, isObject, substituteVariables } from './variables.ts';
import { parseYamlDocuments } from './yaml.ts';

export interface ResourceDocument {
  readonly resource: JsonObject;
  /** Returns `ORIGIN:LINE` for a JSON Pointer into `resource`. */
  readonly locate: (pointer: string) => string;
}

/** JSON is also parsed as YAML, which gives its lines. A document that is an array stands for its items. */
export function parseResourceDocuments(text: string, origin: string): ResourceDocument[] {
  return parseYamlDocuments(text, origin).flatMap(({ value, findLine }) =>
    (Array.isArray(value) ? value : [value]).map((item, index) => {
      const locate = (pointer: string): string =>
        `${origin}:${findLine(Array.isArray(value) ? `/${index}${pointer}` : pointer)}`;
      if (!isObject(item)) throw new Error(`${locate('')}: A document must be an object with "kind".`);
      // Editors read "$schema".
      const { $schema: _schema, ...resource } = item;
      return { resource, locate };
    }),
  );
}

/** Returns `resource` with its variables replaced. Calls `reportError` with a message that starts with the location. */
export function resolveVariables(
  { resource, locate }: ResourceDocument,
  environment: Environment,
  reportError: (message: string) => void,
): JsonObject {
  return substituteVariables(resource, environment, (segments, message) => {
    const pointer = segments.map((name) => `/${name.replaceAll('~', '~0').replaceAll('/', '~1')}`).join('');
    reportError(`${locate(pointer)}: ${message}`);
  });
}

/** Returns the location of `pointer`, a JSON Pointer into an apply request, or undefined if it is in no document. */
export function locatePointer(pointer: string, documents: readonly ResourceDocument[]): string | undefined {
  const [, index, fieldPointer] = /^\/resources\/(\d+)(.*)$/s.exec(pointer) ?? [];
  return index === undefined ? undefined : documents[Number(index)]!.locate(fieldPointer!);
}
