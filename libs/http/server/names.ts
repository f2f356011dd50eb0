import { FabricError } from '#errors';
import { Is, isSingleLineString } from './field-decorators.ts';

/** URL parsers remove the segments `.` and `..`, even when percent-encoded, so no route could address such a value. */
export function isPathSegment(value: unknown, maxLength: number): value is string {
  return isSingleLineString(value, maxLength) && value !== '.' && value !== '..';
}

export function IsPathSegment(maxLength: number): PropertyDecorator {
  return Is(`text of 1 to ${maxLength} characters, none a control character, and not "." or ".."`, (value) =>
    isPathSegment(value, maxLength),
  );
}

/** Forms, shells and SQL trim whitespace, so a name may not start or end with it. */
export function isResourceName(value: unknown, maxLength: number): value is string {
  return isPathSegment(value, maxLength) && value === value.trim();
}

/** For the name of a new resource. Stored names may break the rule, so references to them use `IsSingleLineString`. */
export function IsResourceName(maxLength: number): PropertyDecorator {
  return Is(
    `text of 1 to ${maxLength} characters, with no control character, no leading or trailing space, and not "." or ".."`,
    (value) => isResourceName(value, maxLength),
  );
}

/** Throws `NAME_TAKEN` if `existingNames` has `name` in any letter case. PostgreSQL's `lower` would depend on its locale. */
export function assertNameAvailable(
  noun: string,
  name: string,
  existingNames: readonly string[],
  pointer?: string,
): void {
  const lowerCaseName = name.toLowerCase();
  const existingName = existingNames.find((candidate) => candidate.toLowerCase() === lowerCaseName);
  if (existingName === undefined) return;
  throw new FabricError('NAME_TAKEN', `A ${noun} named "${existingName}" already exists.`, {
    pointer,
    hint: existingName === name ? undefined : 'Names must differ in more than letter case.',
  });
}
