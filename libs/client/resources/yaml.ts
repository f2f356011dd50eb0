import {
  type Document,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  parseAllDocuments,
  type ScalarTag,
  stringify,
  visit,
} from 'yaml';
import { ExactNumber, parseJson } from '#json';
import type { Json } from '../values.ts';

const JSON_NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$/;

/** Writes every digit of a number, without a tag. */
const EXACT_NUMBER_TAG: ScalarTag = {
  tag: 'tag:yaml.org,2002:float',
  default: true,
  identify: (value) => value instanceof ExactNumber,
  resolve: (text) => parseJson(text),
  stringify: ({ value }) => String(value),
};

export interface YamlDocument {
  readonly value: Json;
  /** Returns the line of the value at the JSON Pointer `pointer` or, if that is absent, of its nearest ancestor. */
  readonly findLine: (pointer: string) => number;
}

/** Parses the non-empty documents of `text`. An error's message starts with `origin` and the line. */
export function parseYamlDocuments(text: string, origin: string): YamlDocument[] {
  const lineCounter = new LineCounter();
  const getLine = (offset: number): number => lineCounter.linePos(offset).line;
  const createError = (offset: number, message: string): Error => new Error(`${origin}:${getLine(offset)}: ${message}`);
  const options = { lineCounter, merge: true, stringKeys: true, resolveKnownTags: false, prettyErrors: false };
  return parseAllDocuments(text, options).flatMap((document) => {
    const [error] = [...document.errors, ...document.warnings];
    if (error) throw createError(error.pos[0], `This is not valid YAML. ${error.message}.`);
    visit(document, {
      Alias(_key, alias, ancestors) {
        const target = alias.resolve(document);
        if (!target || ancestors.includes(target))
          throw createError(alias.range![0], `The alias *${alias.source} must follow the end of its anchor's value.`);
      },
      Scalar(_key, scalar) {
        if (typeof scalar.value !== 'number') return;
        // YAML reads 007 as 7 and 0x1F as 31, which would silently change a code that was meant as text.
        if (!JSON_NUMBER.test(scalar.source!))
          throw createError(
            scalar.range![0],
            `${scalar.source} is not a JSON number. If it is text, put it in quotes.`,
          );
        scalar.value = parseJson(scalar.source!);
      },
    });
    const value = document.toJS() as Json;
    return value === null ? [] : [{ value, findLine: (pointer: string) => getLine(findOffset(document, pointer)) }];
  });
}

export function formatYaml(value: Json): string {
  return stringify(value, {
    customTags: [EXACT_NUMBER_TAG],
    compat: 'yaml-1.1',
    aliasDuplicateObjects: false,
    lineWidth: 0,
  });
}

function findOffset(document: Document.Parsed, pointer: string): number {
  let node: unknown = document.contents;
  let offset = document.contents!.range[0];
  for (const segment of pointer.split('/').slice(1)) {
    const name = segment.replaceAll('~1', '/').replaceAll('~0', '~');
    const pair = isMap(node) ? node.items.find(({ key }) => isScalar(key) && key.value === name) : undefined;
    node = isSeq(node) ? node.items[Number(name)] : pair?.value;
    const startNode = pair?.key ?? node;
    if (!isNode(startNode)) break;
    offset = startNode.range![0];
  }
  return offset;
}
