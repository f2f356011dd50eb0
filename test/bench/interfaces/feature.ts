import type { InterfaceEnvironment } from './environment.ts';

/** One invocation of a feature, through each interface that supports the feature. */
export interface Trial {
  http?: () => Promise<unknown>;
  /** The arguments after `kiwi fabric`. If they include `--json`, the output is parsed. */
  cli?: string;
  sdk?: () => Promise<unknown>;
  /** Returns the number of correct items in `response`, which must equal the trial's size. */
  countItems: (response: any) => number | Promise<number>;
}

export type Feature = ReturnType<typeof defineFeature>;

/** Defines a feature to measure. `setUp` runs before each timed invocation, and is not timed. */
export function defineFeature(
  name: string,
  baseSize: number,
  unit: string,
  setUp: (environment: InterfaceEnvironment, size: number) => Trial | Promise<Trial>,
) {
  return { name, baseSize, unit, setUp };
}

export const buildArray = <Item>(count: number, buildItem: (index: number) => Item) =>
  Array.from({ length: count }, (_, index) => buildItem(index));

/** Returns `response` if it is an array, and otherwise the array inside the HTTP response object. */
export const extractItems = (response: any): any[] =>
  Array.isArray(response) ? response : Object.values(response).find(Array.isArray)!;
