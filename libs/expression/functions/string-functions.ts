import { throwFailure } from '../errors.ts';
import type { WorkBudget } from '../limits.ts';
import type { Numeric } from '../numbers.ts';
import { matchesPattern } from '../regex.ts';
import { getTypeName, listKeys, type Value } from '../values.ts';
import { defineOverload, type FunctionTable, type Overload, requireInteger } from './overload.ts';

const SURROGATE = /[\ud800-\udfff]/;

export const STRING_FUNCTIONS: FunctionTable = {
  size: [
    defineOverload(['string'], (budget, text) => splitCodePoints(budget, text).length),
    defineOverload(['list'], (_, list) => list.length),
    defineOverload(['map'], (budget, map) => listKeys(map, budget).length),
  ],
  contains: defineSearch((_, text, part) => text.includes(part)),
  indexOf: defineSearch((budget, text, part) => toCodePointIndex(budget, text, text.indexOf(part))),
  lastIndexOf: defineSearch((budget, text, part) => toCodePointIndex(budget, text, text.lastIndexOf(part))),
  startsWith: defineAffixTest((text, part) => text.startsWith(part)),
  endsWith: defineAffixTest((text, part) => text.endsWith(part)),
  matches: [defineOverload(['string', 'string'], (budget, text, pattern) => matchesPattern(text, pattern, budget))],
  lowerAscii: defineTransform(3, (text) => text.replaceAll(/[A-Z]+/g, (letters) => letters.toLowerCase())),
  upperAscii: defineTransform(3, (text) => text.replaceAll(/[a-z]+/g, (letters) => letters.toUpperCase())),
  trim: defineTransform(1, (text) => text.trim()),
  substring: [
    defineOverload(['string', 'number'], takeSubstring),
    defineOverload(['string', 'number', 'number'], takeSubstring),
  ],
  split: [defineOverload(['string', 'string'], splitString)],
  join: [defineOverload(['list'], joinStrings), defineOverload(['list', 'string'], joinStrings)],
  replace: [
    defineOverload(['string', 'string', 'string'], (budget, text, part, replacement) =>
      joinStrings(budget, splitString(budget, text, part), replacement),
    ),
  ],
};

/** Charges the worst case of a substring search, which compares all of `part` at each offset. */
function chargeSearch(budget: WorkBudget, text: string, part: string): void {
  budget.chargeCharacters(text.length * Math.ceil((part.length + 1) / 4));
}

function defineSearch(search: (budget: WorkBudget, text: string, part: string) => Value): Overload[] {
  return [
    defineOverload(['string', 'string'], (budget, text, part) => {
      chargeSearch(budget, text, part);
      return search(budget, text, part);
    }),
  ];
}

function defineAffixTest(test: (text: string, part: string) => boolean): Overload[] {
  return [
    defineOverload(['string', 'string'], (budget, text, part) => {
      budget.chargeCharacters(part.length);
      return test(text, part);
    }),
  ];
}

function defineTransform(unitsPerCharacter: number, transform: (text: string) => string): Overload[] {
  return [
    defineOverload(['string'], (budget, text) => {
      budget.charge(unitsPerCharacter * text.length);
      return transform(text);
    }),
  ];
}

/** CEL counts code points. Returns `text` itself if each of them is one UTF-16 code unit. */
function splitCodePoints(budget: WorkBudget, text: string): string | string[] {
  budget.chargeCharacters(text.length);
  if (!SURROGATE.test(text)) return text;
  budget.charge(text.length);
  return [...text];
}

function toCodePointIndex(budget: WorkBudget, text: string, offset: number): number {
  return offset < 0 ? offset : splitCodePoints(budget, text.slice(0, offset)).length;
}

function takeSubstring(budget: WorkBudget, text: string, start: Numeric, end?: Numeric): string {
  const codePoints = splitCodePoints(budget, text);
  const startIndex = requireInteger(start, 'start', budget);
  const endIndex = end === undefined ? codePoints.length : requireInteger(end, 'end', budget);
  if (startIndex < 0 || startIndex > endIndex || endIndex > codePoints.length)
    throwFailure(`substring() requires 0 <= start <= end <= ${codePoints.length}, the size of the string.`);
  const substring = codePoints.slice(startIndex, endIndex);
  return typeof substring === 'string' ? substring : substring.join('');
}

function splitString(budget: WorkBudget, text: string, separator: string): string[] {
  chargeSearch(budget, text, separator);
  budget.charge(Math.ceil(text.length / (separator.length || 1)));
  return separator === '' ? [...text] : text.split(separator);
}

function joinStrings(budget: WorkBudget, list: Value[], separator = ''): string {
  for (const item of list) {
    if (typeof item !== 'string')
      throwFailure(`join() takes a list of strings, and this list contains ${getTypeName(item)}.`);
    budget.chargeCharacters(item.length + separator.length + 1);
  }
  return (list as string[]).join(separator);
}
