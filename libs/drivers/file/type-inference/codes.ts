import { buildMatchSql } from '../sql.ts';
import type { Field, ValueFormatOptions } from '../tables.ts';
import type { ValueFormat } from './value-formats.ts';
import type { ColumnProfile } from './column-profile.ts';

const OCTET_PATTERN = String.raw`(?:1\d\d|2[0-4]\d|25[0-5])`;
/** A list item has no leading zero, unlike the thousands group in `1,024`. */
const LIST_PATTERN = String.raw`[1-9]\d{0,2}|[1-9]\d\d(?:,[1-9]\d\d)+`;

/** A column holds codes if all its values match `all`, and each pattern in `some` matches at least one value. */
const CODE_FORMATS: readonly { readonly all: string; readonly some?: readonly string[] }[] = [
  // Telephone numbers and IP addresses.
  { all: String.raw`\+?\d+(?:[ .]\d{3})*`, some: [String.raw`\+.*`] },
  { all: String.raw`\d{3}(?:[ .]\d{3}){2,}` },
  { all: String.raw`\d{1,3}(?:\.${OCTET_PATTERN}){3}` },
  // Lists, such as 101,102,205.
  { all: LIST_PATTERN, some: [String.raw`\d+(?:,\d+){2,}`] },
  // Part numbers, such as 12E3. Programs write an exponent with a sign or a decimal point.
  { all: String.raw`\d+(?:[eE]\d+)?`, some: [String.raw`\d+[eE]\d+`] },
  // Area codes and footnotes.
  { all: String.raw`\(\d+\)` },
];

/** Whether values that all parse with the number format `format` are codes, which a numeric type would corrupt. */
export async function isCodeColumn(
  profile: ColumnProfile,
  format: ValueFormat,
  field: Field,
  { decimalSeparator }: ValueFormatOptions,
): Promise<boolean> {
  if (format.isInteger || format.unit) return false;
  const hasShortLists = format.convention === 'point' && !format.isCanonical && decimalSeparator === undefined;
  for (const { all, some = [] } of [
    ...CODE_FORMATS,
    ...(hasShortLists ? [{ all: LIST_PATTERN, some: ['\\d{3}'] }] : []),
  ]) {
    if (await matchesFormat(profile, all, some)) return true;
  }
  if (!format.isCanonical) return false;
  return (await isOutlineNumbering(profile)) || (!!field.hasOnlyTextCells && (await hasSignificantZeros(profile)));
}

async function matchesFormat(
  profile: ColumnProfile,
  requiredPattern: string,
  evidencePatterns: readonly string[],
): Promise<boolean> {
  if (!(await profile.matchesAllValues(requiredPattern))) return false;
  for (const pattern of evidencePatterns) if (!(await profile.hasValue(buildMatchSql('v', pattern)))) return false;
  return true;
}

/** Detects version and section numbers, where 1.10 follows 1.9 and differs from 1.1. */
async function isOutlineNumbering(profile: ColumnProfile): Promise<boolean> {
  const pattern = String.raw`\d+(?:\.(?:0|[1-9]\d?))?`;
  if (!profile.matchesExamples(pattern) || !(await profile.hasValue(`ends_with(v, '.10')`))) return false;
  const tenthItems = `(SELECT v FROM ${profile.values} WHERE ends_with(v, '.10'))`;
  const precedesTenthItem = `regexp_replace(v, '\\.[19]$', '.10') IN ${tenthItems} AND NOT ends_with(v, '.10')`;
  return (await profile.matchesAllValues(pattern)) && profile.hasValue(precedesTenthItem);
}

/** Whether the number of decimals varies and some end in zero, so that no one scale reproduces the text. */
async function hasSignificantZeros(profile: ColumnProfile): Promise<boolean> {
  const zeroPaddedValue = await profile.findFirstValue(buildMatchSql('v', String.raw`.*\.\d+0`));
  if (!zeroPaddedValue) return false;
  const scale = zeroPaddedValue.value.split('.')[1]!.length;
  return profile.hasValue(`contains(v, '.') AND strlen(split_part(v, '.', 2)) <> ${scale}`);
}
