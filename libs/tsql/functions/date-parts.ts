import { suggestClosestName } from '#errors';
import { throwInvalidQuery } from '../errors.ts';
import { coerceValue } from '../semantics/convert.ts';
import { MICROS_PER_DAY as DAY } from '../semantics/date-text.ts';
import { requireConstantText } from '../semantics/literals.ts';
import type { Expression } from '../tree/nodes.ts';
import { DATETIME, DATETIME2, isTemporal, type SqlType } from '../tree/types.ts';

export interface DatePart {
  readonly name: string;
  readonly abbreviations: readonly string[];
  /** Returns the SQL that extracts this part from `instant`, for `DATEPART`. */
  readonly buildExtractSql: (instant: string) => string;
  /** The duration of the part, in `months` or in `micros`. Both are absent if the part cannot be added or counted. */
  readonly months?: number;
  readonly micros?: number;
  readonly isTimePart?: boolean;
}

const createExtractor =
  (name: string) =>
  (instant: string): string =>
    `${name}(${instant})`;
const createFractionExtractor =
  (scalingSql: string) =>
  (instant: string): string =>
    `microsecond(${instant}) % 1000000 ${scalingSql}`;

const DATE_PARTS: readonly DatePart[] = [
  { name: 'year', abbreviations: ['yy', 'yyyy'], buildExtractSql: createExtractor('year'), months: 12 },
  { name: 'quarter', abbreviations: ['qq', 'q'], buildExtractSql: createExtractor('quarter'), months: 3 },
  { name: 'month', abbreviations: ['mm', 'm'], buildExtractSql: createExtractor('month'), months: 1 },
  { name: 'dayofyear', abbreviations: ['dy', 'y'], buildExtractSql: createExtractor('dayofyear'), micros: DAY },
  { name: 'day', abbreviations: ['dd', 'd'], buildExtractSql: createExtractor('day'), micros: DAY },
  // Week 1 contains January 1, and weeks start on Sunday.
  {
    name: 'week',
    abbreviations: ['wk', 'ww'],
    buildExtractSql: (instant) => `(dayofyear(${instant}) + 12 - dayofweek(${instant})) // 7`,
    micros: 7 * DAY,
  },
  { name: 'iso_week', abbreviations: ['isowk', 'isoww'], buildExtractSql: createExtractor('week') },
  {
    name: 'weekday',
    abbreviations: ['dw', 'w'],
    buildExtractSql: (instant) => `dayofweek(${instant}) + 1`,
    micros: DAY,
  },
  { name: 'hour', abbreviations: ['hh'], buildExtractSql: createExtractor('hour'), micros: 3600e6, isTimePart: true },
  {
    name: 'minute',
    abbreviations: ['mi', 'n'],
    buildExtractSql: createExtractor('minute'),
    micros: 60e6,
    isTimePart: true,
  },
  {
    name: 'second',
    abbreviations: ['ss', 's'],
    buildExtractSql: createExtractor('second'),
    micros: 1e6,
    isTimePart: true,
  },
  {
    name: 'millisecond',
    abbreviations: ['ms'],
    buildExtractSql: createFractionExtractor('// 1000'),
    micros: 1000,
    isTimePart: true,
  },
  {
    name: 'microsecond',
    abbreviations: ['mcs'],
    buildExtractSql: createFractionExtractor(''),
    micros: 1,
    isTimePart: true,
  },
  {
    name: 'nanosecond',
    abbreviations: ['ns'],
    buildExtractSql: createFractionExtractor('* 1000'),
    micros: 0.001,
    isTimePart: true,
  },
  { name: 'tzoffset', abbreviations: ['tz'], buildExtractSql: (instant) => `year(${instant}) * 0`, isTimePart: true },
];

export function throwInapplicablePart(part: DatePart, target: string): never {
  throwInvalidQuery(
    `The date part ${part.name} does not apply to ${target}.`,
    'Use another part, or CAST the value to datetime2.',
  );
}

/** Returns the date part that `keyword` names. Throws if `type` is given and does not have that part. */
export function resolveDatePart(keyword: Expression, type?: SqlType): DatePart {
  const partName = requireConstantText(keyword, 'The date part').toLowerCase();
  const part = DATE_PARTS.find(({ name, abbreviations }) => name === partName || abbreviations.includes(partName));
  if (!part)
    throwInvalidQuery(
      `"${partName}" is not a date part.`,
      suggestClosestName(
        partName,
        DATE_PARTS.map(({ name }) => name),
      ) ?? 'Use a date part such as year, month, day or hour.',
    );
  return type?.kind === (part.isTimePart ? 'date' : 'time') ? throwInapplicablePart(part, `a ${type.kind}`) : part;
}

/** Converts `value` to a date or time type: text to `textType`, and a number as days since 1900. */
export function toTemporalOperand(value: Expression, textType: SqlType = DATETIME2): Expression {
  return isTemporal(value.type) ? value : coerceValue(value, value.type.kind === 'string' ? textType : DATETIME);
}
