import { throwInvalidQuery } from '../errors.ts';
import { coerceValue, convertValue } from '../semantics/convert.ts';
import {
  DAY_ZERO,
  parseIsoInstant,
  buildLocalInstantSql,
  buildMinutesFieldSql,
  buildFormatOffsetSql,
  buildRoundSql,
  buildUtcFieldSql,
  buildDateTimeOffsetSql,
} from '../semantics/date-text.ts';
import { requireConstantInteger, getTextValue } from '../semantics/literals.ts';
import {
  createCall,
  createCastCall,
  buildFailIfSql,
  createIntegerLiteral,
  buildLetSql,
  createLiteral,
  createTextLiteral,
} from '../tree/build.ts';
import type { Expression } from '../tree/nodes.ts';
import {
  BIGINT,
  DATE,
  DATETIME,
  DATETIME2,
  DATETIMEOFFSET,
  INT,
  NTEXT,
  SMALLDATETIME,
  type SqlType,
  TIME,
} from '../tree/types.ts';
import { listReferencedColumns } from '../tree/walk.ts';
import { type DatePart, resolveDatePart, throwInapplicablePart, toTemporalOperand } from './date-parts.ts';
import { type FunctionDefinition, type FunctionFamily, defineTemplateFunction } from './definition.ts';
import { bindOffsetChange } from './time-zones.ts';

const buildLocalSql = (value: Expression, placeholder = '$1'): string => buildLocalInstantSql(placeholder, value.type);

/** Creates a call that returns the local time `instant`, computed from `$1`, with the type and UTC offset of `$1`. */
function createDateCall(name: string, instant: string, args: readonly [Expression, ...Expression[]]): Expression {
  const { type } = args[0];
  if (type.kind !== 'datetimeoffset') return createCastCall(name, type, instant, args);
  return createCall(
    name,
    type,
    buildLetSql('shown', instant, buildDateTimeOffsetSql('shown', buildMinutesFieldSql('$1'))),
    args,
  );
}

function buildIntervalSql(part: DatePart, count: string): string {
  if (part.months) return `to_months(CAST(${count} * ${part.months} AS INTEGER))`;
  if (!part.micros) throwInapplicablePart(part, 'this function');
  return `to_microseconds(${part.micros < 1 ? `CAST(${count} / 1000 AS BIGINT)` : `${count} * ${part.micros}`})`;
}

function bindDatePart(keyword: Expression, date: Expression): Expression {
  const value = toTemporalOperand(date, resolveDatePart(keyword).name === 'tzoffset' ? DATETIMEOFFSET : DATETIME2);
  const part = resolveDatePart(keyword, value.type);
  const isOffset = part.name === 'tzoffset' && value.type.kind === 'datetimeoffset';
  return createCastCall(
    'DATEPART',
    INT,
    isOffset ? buildMinutesFieldSql('$1') : part.buildExtractSql(buildLocalSql(value)),
    [value],
  );
}

function bindDateName(keyword: Expression, date: Expression): Expression {
  const number = bindDatePart(keyword, date);
  const { name } = resolveDatePart(keyword);
  if (name === 'tzoffset') return createCall('DATENAME', NTEXT, buildFormatOffsetSql('$1'), [number]);
  const value = toTemporalOperand(date);
  const nameFunction = { month: 'monthname', weekday: 'dayname' }[name];
  return nameFunction
    ? createCall('DATENAME', NTEXT, `${nameFunction}(${buildLocalSql(value)})`, [value])
    : coerceValue(number, NTEXT);
}

/** Defines `DATEDIFF`, which counts the date part boundaries between two instants. */
function defineDateDiff(type: SqlType): FunctionDefinition {
  return {
    parameters: 'part, start, end',
    keywordIndex: 0,
    bind: ({ name }, keyword, ...dates) => {
      const part = resolveDatePart(keyword);
      // Text may include a UTC offset. A plain ISO literal has none, and is converted to datetime2 so that it stays a
      // literal.
      const values = dates.map((date) =>
        toTemporalOperand(date, parseIsoInstant(getTextValue(date) ?? '') ? DATETIME2 : DATETIMEOFFSET),
      );
      const [start, end] = values.map((value, index) =>
        value.type.kind === 'datetimeoffset'
          ? buildUtcFieldSql(`$${index + 1}`)
          : buildLocalSql(value, `$${index + 1}`),
      );
      // Counted from a Sunday before the year 1, so that division rounds down and weeks start on Sunday.
      const buildOrdinalSql = (instant?: string): string =>
        part.months
          ? `(year(${instant}) * 12 + month(${instant}) - 1) // ${part.months}`
          : `(epoch_us(${instant}) + 62135683200000000) // ${Math.max(part.micros ?? throwInapplicablePart(part, name), 1)}`;
      return createCastCall(
        name,
        type,
        `(${buildOrdinalSql(end)} - ${buildOrdinalSql(start)})${part.name === 'nanosecond' ? ' * 1000' : ''}`,
        values,
      );
    },
  };
}

function bindDateTrunc(keyword: Expression, date: Expression): Expression {
  const value = toTemporalOperand(date);
  const part = resolveDatePart(keyword, value.type);
  if (['weekday', 'nanosecond', 'tzoffset'].includes(part.name)) throwInapplicablePart(part, 'DATETRUNC');
  const unit = { dayofyear: 'day', iso_week: 'week' }[part.name] ?? part.name;
  const weekStartSql = `date_trunc('week', ${buildLocalSql(value)} + to_days(1)) - to_days(1)`;
  return createDateCall(
    'DATETRUNC',
    part.name === 'week' ? weekStartSql : `date_trunc('${unit}', ${buildLocalSql(value)})`,
    [value],
  );
}

function bindDateBucket(keyword: Expression, width: Expression, date: Expression, origin?: Expression): Expression {
  const value = toTemporalOperand(date);
  const part = resolveDatePart(keyword, value.type);
  const from = origin && toTemporalOperand(origin);
  const start = `time_bucket(${buildIntervalSql(part, '$2')}, ${buildLocalSql(value)}, ${from ? buildLocalSql(from, '$3') : DAY_ZERO})`;
  if (!from || !part.months)
    return createDateCall('DATE_BUCKET', start, [value, coerceValue(width, BIGINT), ...(from ? [from] : [])]);
  // time_bucket starts months on their first day, where SQL Server keeps the day and time of the origin.
  const buildOriginPlusSql = (months: string): string =>
    `${buildLocalSql(from, '$3')} + to_months(CAST(${months} AS INTEGER))`;
  const span = `($2 * ${part.months})`;
  const estimate = `floor(date_diff('month', ${buildLocalSql(from, '$3')}, ${buildLocalSql(value)}) / ${span}) * ${span}`;
  const exactSql = buildLetSql(
    'guess',
    estimate,
    `CASE WHEN ${buildOriginPlusSql('guess')} > ${buildLocalSql(value)} THEN ${buildOriginPlusSql(`guess - ${span}`)} ELSE ${buildOriginPlusSql('guess')} END`,
  );
  return createDateCall('DATE_BUCKET', buildFailIfSql('$2 < 1', 'The width of a bucket must be positive.', exactSql), [
    value,
    coerceValue(width, BIGINT),
    from,
  ]);
}

function defineCurrentTime(type: SqlType): FunctionDefinition {
  return {
    parameters: '',
    bind: ({ getNow }) => {
      const instant = getNow()
        .toISOString()
        .replace('T', ' ')
        .slice(0, type.kind === 'date' ? 10 : -1);
      return type.kind === 'datetimeoffset'
        ? coerceValue(createLiteral(instant, DATETIME2), type)
        : createLiteral(instant, type);
    },
  };
}

const INVALID_PARTS_MESSAGE = 'Some of the parts of this date or time are not valid.';

/**
 * Returns SQL for a time of day: hour, minute and second from the placeholders starting at `firstPlaceholder`, and a
 * `fraction` of `digits` digits.
 */
function buildTimeFromPartsSql(firstPlaceholder: number, fraction: string, digits: number): string {
  const [hour, minute, second] = [firstPlaceholder, firstPlaceholder + 1, firstPlaceholder + 2].map(
    (position) => `$${position}`,
  );
  const isValid = `${hour} BETWEEN 0 AND 23 AND ${minute} BETWEEN 0 AND 59 AND ${second} BETWEEN 0 AND 59 AND ${fraction} BETWEEN 0 AND ${10 ** digits - 1}`;
  return buildFailIfSql(
    `NOT (${isValid})`,
    INVALID_PARTS_MESSAGE,
    `to_microseconds((${hour} * 3600 + ${minute} * 60 + ${second}) * 1000000 + ${fraction} * 1000000 // ${10 ** digits})`,
  );
}

const DATE_FROM_PARTS_SQL = buildFailIfSql('$1 NOT BETWEEN 1 AND 9999', INVALID_PARTS_MESSAGE, 'make_date($1, $2, $3)');
const listBigintTypes = (count: number): SqlType[] => Array.from({ length: count }, () => BIGINT);

/** Defines a `…FROMPARTS` function whose last argument is the precision of its result. */
function defineFromParts(
  parameters: string,
  type: SqlType,
  buildSqlTemplate: (digits: number) => string,
): FunctionDefinition {
  return {
    parameters,
    bind: ({ name, args }) => {
      const scale = requireConstantInteger(args.at(-1)!, 'The precision');
      if (scale < 0 || scale > 7) throwInvalidQuery('The precision must be from 0 to 7.', 'Use 0 for whole seconds.');
      const parts = args.slice(0, -1).map((arg) => coerceValue(arg, BIGINT));
      return createCastCall(name, { ...type, scale }, buildSqlTemplate(scale), parts);
    },
  };
}

const defineWithDatePart = (parameters: string, bind: (...args: Expression[]) => Expression): FunctionDefinition => ({
  parameters,
  keywordIndex: 0,
  bind: ({ args }) => bind(...args),
});
const definePartShorthand = (part: string): FunctionDefinition => ({
  parameters: 'date',
  bind: (_, date) => bindDatePart(createTextLiteral(part), date),
});
const OFFSET_CHANGE_FUNCTION: FunctionDefinition = {
  parameters: 'date, offset',
  bind: ({ name }, date, offset) => bindOffsetChange(name, date, offset),
};
const DATE_TIME_PARAMETERS = 'year, month, day, hour, minute';

export const DATE_FUNCTIONS: FunctionFamily = {
  CURRENT_DATE: defineCurrentTime(DATE),
  CURRENT_TIMESTAMP: defineCurrentTime(DATETIME),
  DATE_BUCKET: defineWithDatePart('part, width, date, [origin]', bindDateBucket),
  DATEADD: defineWithDatePart('part, number, date', (keyword, number, date) => {
    const value = toTemporalOperand(date, DATETIME);
    const part = resolveDatePart(keyword, value.type);
    const unroundedSum = `(${buildLocalSql(value)} + ${buildIntervalSql(part, '$2')})`;
    // A datetime may come from a catalog DateTime column, which keeps its microseconds, so it is not rounded.
    const sum =
      part.isTimePart && value.type.kind !== 'datetime' ? buildRoundSql(unroundedSum, value.type) : unroundedSum;
    const rangeCheckedSql = buildLetSql(
      'total',
      sum,
      buildFailIfSql(
        'year(total) NOT BETWEEN 1 AND 9999',
        'The result of DATEADD is outside the years 1 to 9999.',
        'total',
      ),
    );
    // Without the range check, DuckDB can fold a constant date and apply the filter early.
    const cannotOverflow =
      number.kind === 'literal' &&
      Math.abs(Number(number.value)) < 1000 &&
      listReferencedColumns(value).length === 0 &&
      (value.kind !== 'literal' || /^[1-8]/.test(value.value ?? ''));
    return createDateCall('DATEADD', cannotOverflow ? sum : rangeCheckedSql, [value, coerceValue(number, BIGINT)]);
  }),
  DATEDIFF: defineDateDiff(INT),
  DATEDIFF_BIG: defineDateDiff(BIGINT),
  DATEFROMPARTS: defineTemplateFunction('year, month, day', listBigintTypes(3), DATE, DATE_FROM_PARTS_SQL),
  DATENAME: defineWithDatePart('part, date', bindDateName),
  DATEPART: defineWithDatePart('part, date', bindDatePart),
  DATETIME2FROMPARTS: defineFromParts(
    `${DATE_TIME_PARAMETERS}, seconds, fraction, precision`,
    DATETIME2,
    (digits) => `${DATE_FROM_PARTS_SQL} + ${buildTimeFromPartsSql(4, '$7', digits)}`,
  ),
  DATETIMEFROMPARTS: defineTemplateFunction(
    `${DATE_TIME_PARAMETERS}, seconds, milliseconds`,
    listBigintTypes(7),
    DATETIME,
    buildRoundSql(`${DATE_FROM_PARTS_SQL} + ${buildTimeFromPartsSql(4, '$7', 3)}`, DATETIME),
  ),
  DATETIMEOFFSETFROMPARTS: defineFromParts(
    `${DATE_TIME_PARAMETERS}, seconds, fraction, offset hours, offset minutes, precision`,
    DATETIMEOFFSET,
    (digits) =>
      buildLetSql(
        'shown',
        `${DATE_FROM_PARTS_SQL} + ${buildTimeFromPartsSql(4, '$7', digits)}`,
        buildDateTimeOffsetSql('shown', '($8 * 60 + $9)'),
      ),
  ),
  DATETRUNC: defineWithDatePart('part, date', bindDateTrunc),
  DAY: definePartShorthand('day'),
  EOMONTH: {
    parameters: 'date, [months]',
    bind: ({ name }, date, months = createIntegerLiteral(0)) =>
      createCall(name, DATE, 'last_day($1 + to_months($2))', [
        convertValue(toTemporalOperand(date), DATE),
        coerceValue(months, INT),
      ]),
  },
  GETDATE: defineCurrentTime(DATETIME),
  GETUTCDATE: defineCurrentTime(DATETIME),
  MONTH: definePartShorthand('month'),
  SMALLDATETIMEFROMPARTS: {
    parameters: DATE_TIME_PARAMETERS,
    bind: (invocation) =>
      defineTemplateFunction(
        '',
        listBigintTypes(6),
        SMALLDATETIME,
        `${DATE_FROM_PARTS_SQL} + ${buildTimeFromPartsSql(4, '0', 0)}`,
        [createIntegerLiteral(0)],
      ).bind(invocation),
  },
  SWITCHOFFSET: OFFSET_CHANGE_FUNCTION,
  SYSDATETIME: defineCurrentTime(DATETIME2),
  SYSDATETIMEOFFSET: defineCurrentTime(DATETIMEOFFSET),
  SYSUTCDATETIME: defineCurrentTime(DATETIME2),
  TIMEFROMPARTS: defineFromParts(
    'hour, minute, seconds, fraction, precision',
    TIME,
    (digits) => `TIME '00:00:00' + ${buildTimeFromPartsSql(1, '$4', digits)}`,
  ),
  TODATETIMEOFFSET: OFFSET_CHANGE_FUNCTION,
  YEAR: definePartShorthand('year'),
};
