import { throwInvalidQuery, throwUnsupportedFeature } from '../errors.ts';
import { coerceValue } from '../semantics/convert.ts';
import {
  buildLocalInstantSql,
  buildParseOffsetSql,
  buildUtcFieldSql,
  buildDateTimeOffsetSql,
} from '../semantics/date-text.ts';
import { getTextValue } from '../semantics/literals.ts';
import { createCall, buildFailIfSql, buildLetSql, createTextLiteral } from '../tree/build.ts';
import type { Expression } from '../tree/nodes.ts';
import { DATETIMEOFFSET, INT, isDayCount, type SqlType, TEXT } from '../tree/types.ts';
import { toTemporalOperand } from './date-parts.ts';
import { WINDOWS_ZONES } from './windows-zones.ts';

const ZONE_MAP = `MAP {${[...WINDOWS_ZONES].map(([windows, iana]) => `'${windows}': '${iana}'`).join(', ')}}`;

function toIanaZoneName(zone: Expression): Expression {
  const zoneName = getTextValue(zone);
  if (zoneName === undefined) {
    const fallback = buildFailIfSql(
      "NOT contains($1, '/')",
      'A time zone is neither a Windows name nor an IANA name.',
      '$1',
    );
    const template = `coalesce(${ZONE_MAP}[replace(lower($1), ' standard time', '')], ${fallback})`;
    return createCall('AT TIME ZONE', TEXT, template, [coerceValue(zone, TEXT)]);
  }
  const ianaZone = WINDOWS_ZONES.get(zoneName.toLowerCase().replace(' standard time', ''));
  if (ianaZone || zoneName.includes('/')) return createTextLiteral(ianaZone ?? zoneName);
  return throwUnsupportedFeature(
    `The time zone "${zoneName}"`,
    'Use a name such as Tokyo Standard Time or Europe/Lisbon.',
  );
}

function getOffsetType(type: SqlType): SqlType {
  return { ...DATETIMEOFFSET, scale: isDayCount(type) ? 3 : (type.scale ?? 7) };
}

export function bindAtTimeZone(operand: Expression, zone: Expression): Expression {
  const value = toTemporalOperand(operand);
  if (value.type.kind === 'date' || value.type.kind === 'time')
    throwInvalidQuery('AT TIME ZONE needs both a date and a time.', 'CAST the value to datetime2.');
  const buildZoneTimeSql = (utc: string): string => `timezone($2, timezone('UTC', ${utc}))`;
  // An ambiguous local time resolves to the earlier instant, which has the UTC offset of the previous day.
  const earlierInstant = `$1 - (${buildZoneTimeSql('$1 - to_days(1)')} - ($1 - to_days(1)))`;
  const localToUtc = buildLetSql(
    'early',
    earlierInstant,
    `CASE WHEN ${buildZoneTimeSql('early')} = $1 THEN early ELSE timezone('UTC', timezone($2, $1)) END`,
  );
  const result = buildLetSql(
    'shown',
    buildZoneTimeSql('utc'),
    buildDateTimeOffsetSql('shown', "date_diff('minute', utc, shown)"),
  );
  const template = buildLetSql(
    'utc',
    value.type.kind === 'datetimeoffset' ? buildUtcFieldSql('$1') : localToUtc,
    result,
  );
  return createCall('AT TIME ZONE', getOffsetType(value.type), template, [value, toIanaZoneName(zone)]);
}

/** Binds `SWITCHOFFSET`, which keeps the instant, or `TODATETIMEOFFSET`, which keeps the local time. */
export function bindOffsetChange(name: string, operand: Expression, offset: Expression): Expression {
  const keepsInstant = name === 'SWITCHOFFSET';
  const value = keepsInstant ? coerceValue(operand, DATETIMEOFFSET) : toTemporalOperand(operand);
  const isText = offset.type.kind === 'string';
  const parsedOffset = buildFailIfSql(
    String.raw`NOT regexp_full_match($2, 'Z|[+-]\d\d?:[0-5]\d')`,
    'An offset is written as +hh:mm.',
    buildParseOffsetSql('$2'),
  );
  const localSql = keepsInstant
    ? `(${buildUtcFieldSql('$1')} + to_minutes(shift))`
    : buildLocalInstantSql('$1', value.type);
  const template = buildLetSql(
    'shift',
    isText ? parsedOffset : '$2',
    buildFailIfSql('abs(shift) > 840', 'An offset is at most 14 hours.', buildDateTimeOffsetSql(localSql, 'shift')),
  );
  return createCall(name, getOffsetType(value.type), template, [value, isText ? offset : coerceValue(offset, INT)]);
}
