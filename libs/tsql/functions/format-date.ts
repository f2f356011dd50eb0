import {
  buildLocalInstantSql,
  buildMinutesFieldSql,
  buildFormatOffsetSql,
  buildUtcFieldSql,
} from '../semantics/date-text.ts';
import type { SqlType } from '../tree/types.ts';
import { type Culture, listCalendarNames } from './cultures.ts';
import { type TextBuilder, unquoteToken } from './format-text.ts';

const TOKEN_PATTERN = /'[^']*'|"[^"]*"|\\.|([yMdHhmsfFtz])\1*|\.F+|./gsu;
const STRFTIME_CODES: Record<string, string> = { M: 'm', d: 'd', H: 'H', h: 'I', m: 'M', s: 'S' };

function getStandardFormats({ shortDate, longDate, shortTime, longTime, monthDay }: Culture): Record<string, string> {
  const [iso, rfc] = ["yyyy-MM-dd'T'HH':'mm':'ss", "ddd, dd MMM yyyy HH:mm:ss 'GMT'"];
  return {
    d: shortDate,
    D: longDate,
    t: shortTime,
    T: longTime,
    f: `${longDate} ${shortTime}`,
    F: `${longDate} ${longTime}`,
    U: `${longDate} ${longTime}`,
    g: `${shortDate} ${shortTime}`,
    G: `${shortDate} ${longTime}`,
    m: monthDay,
    M: monthDay,
    y: 'MMMM yyyy',
    Y: 'MMMM yyyy',
    s: iso,
    o: `${iso}.fffffffK`,
    O: `${iso}.fffffffK`,
    u: "yyyy-MM-dd HH:mm:ss'Z'",
    r: rfc,
    R: rfc,
  };
}

/** Returns the SQL template for a .NET date `format`, or undefined if .NET would reject the format. */
export function buildDateFormatSql(
  format: string,
  type: SqlType,
  culture: Culture,
  builder: TextBuilder,
): string | undefined {
  const isTime = type.kind === 'time';
  const standardFormats = isTime
    ? { c: String.raw`hh\:mm\:ss`, g: String.raw`h\:mm\:ss` }
    : getStandardFormats(culture);
  const customFormat =
    format.length > 1 ? format : (standardFormats as Record<string, string>)[format || (isTime ? 'c' : 'G')];
  const tokens = customFormat?.match(TOKEN_PATTERN)?.filter((token) => token !== '%');
  // .NET formats a time as a TimeSpan, whose formats require all literal text to be escaped.
  if (!tokens || (isTime && tokens.some((token) => !/^[hmsfF\\'"]/.test(token)))) return undefined;
  const hasOffset = type.kind === 'datetimeoffset';
  const instant = hasOffset && /^[urR]$/.test(format) ? buildUtcFieldSql('$1') : buildLocalInstantSql('$1', type);
  const offset = buildFormatOffsetSql(hasOffset ? buildMinutesFieldSql('$1') : '0');
  const buildFieldSql = (code: string): string => `strftime(${instant}, '%${code}')`;
  const buildNameSql = (letter: string, width: 'short' | 'long'): string => {
    const names = listCalendarNames(culture, letter === 'M' ? 'month' : 'weekday', width);
    return `${builder.quoteList(names)}[${letter === 'M' ? `month(${instant})` : `dayofweek(${instant}) + 1`}]`;
  };
  const buildTokenSql = (token: string): string => {
    const [letter = '', { length }] = [token[0], token];
    const buildFractionSql = (count: number): string => `left(${buildFieldSql('f0')}, ${count})`;
    if ('Md'.includes(letter) && length > 2) return buildNameSql(letter, length === 3 ? 'short' : 'long');
    if (STRFTIME_CODES[letter])
      return buildFieldSql(`${length === 1 ? '-' : ''}${isTime && letter === 'h' ? 'H' : STRFTIME_CODES[letter]}`);
    if (letter === 'y')
      return length > 2 ? `printf('%0${length}d', year(${instant}))` : buildFieldSql(length === 1 ? '-y' : 'y');
    if (letter === 'f') return buildFractionSql(length);
    if (letter === 'F') return `rtrim(${buildFractionSql(length)}, '0')`;
    if (token.startsWith('.F')) return `rtrim('.' || rtrim(${buildFractionSql(length - 1)}, '0'), '.')`;
    if (letter === 't') return `left(${buildFieldSql('p')}, ${length})`;
    if (letter === 'z')
      return length > 2
        ? offset
        : length === 2
          ? `left(${offset}, 3)`
          : String.raw`regexp_replace(left(${offset}, 3), '^(.)0', '\1')`;
    if (letter === 'K') return hasOffset ? offset : "''";
    return builder.quote(token === '/' ? culture.dateSeparator : unquoteToken(token));
  };
  return builder.join(tokens.map(buildTokenSql));
}
