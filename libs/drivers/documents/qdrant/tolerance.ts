import { isJsonNumber, isJsonObject, type Json } from '#json';
import { parseJsonCell } from '../json-cells.ts';
import { VECTOR_PREFIX } from './schema-format.ts';

/** Qdrant's JSON parser (serde_json) can store a double one unit in the last place away from the number sent. */
const PAYLOAD_RELATIVE_TOLERANCE = 2 * Number.EPSILON;
/** Vector components are 32-bit floats, and cosine vectors are normalized again on each write. */
const VECTOR_RELATIVE_TOLERANCE = 2 ** -22;

/** Returns whether two cells of `field` differ by no more than Qdrant's own rounding. */
export function isWithinTolerance(cell: string | undefined, other: string | undefined, field: string): boolean {
  const tolerance = field.startsWith(VECTOR_PREFIX) ? VECTOR_RELATIVE_TOLERANCE : PAYLOAD_RELATIVE_TOLERANCE;
  return isCloseTo(parseJsonCell(cell), parseJsonCell(other), tolerance);
}

function isCloseTo(left: Json | undefined, right: Json | undefined, tolerance: number): boolean {
  if (isJsonNumber(left) && isJsonNumber(right)) {
    const texts = [String(left), String(right)];
    // Integers are stored exactly.
    if (texts.every((text) => /^-?\d+$/.test(text))) return texts[0] === texts[1];
    const [leftNumber, rightNumber] = texts.map(Number) as [number, number];
    return Math.abs(leftNumber - rightNumber) <= tolerance * Math.abs(leftNumber);
  }
  if (Array.isArray(left) && Array.isArray(right)) {
    return left.length === right.length && left.every((item, index) => isCloseTo(item, right[index], tolerance));
  }
  if (!isJsonObject(left) || !isJsonObject(right)) return left === right;
  const names = Object.keys(left);
  return (
    names.length === Object.keys(right).length && names.every((name) => isCloseTo(left[name], right[name], tolerance))
  );
}
