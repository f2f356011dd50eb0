import { isDeepStrictEqual } from 'node:util';
import { parse } from 'lossless-json';
import { ExactNumber, type Json, parseJson } from '#json';

// Cell functions for stores whose rows are JSON objects. A cell is the JSON text of one member.

/**
 * Parses `text` and preserves the text of each number, because many services distinguish `1.0` from `1`. Use it only to
 * build cells.
 */
export function parseVerbatim(text: string): Json {
  return parse(text, null, (number) => new ExactNumber(number)) as Json;
}

export function parseJsonCell(cell: string | undefined): Json {
  return cell === undefined ? null : parseJson(cell);
}

/** Treats a missing cell as null and ignores member order, because services differ in both. */
export function areJsonCellsEqual(cell: string | undefined, otherCell: string | undefined): boolean {
  return isDeepStrictEqual(parseJsonCell(cell), parseJsonCell(otherCell));
}
