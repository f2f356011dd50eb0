import { throwUnsupportedFeature } from '../errors.ts';
import { requireConstantText } from '../semantics/literals.ts';
import type { Expression } from '../tree/nodes.ts';

/**
 * The number and date formats of a .NET culture. In `currency` and `percent`, `n` is the placeholder for the number.
 */
export interface Culture {
  readonly locale: string;
  readonly decimalSeparator: string;
  readonly groupSeparator: string;
  readonly currency: readonly [positive: string, negative: string];
  readonly percent: string;
  readonly dateSeparator: string;
  readonly shortDate: string;
  readonly longDate: string;
  readonly shortTime: string;
  readonly longTime: string;
  readonly monthDay: string;
  /** A `CONVERT` style that parses the culture's dates, with or without the century. */
  readonly dateStyle: number;
}

const US_CULTURE: Culture = {
  locale: 'en-US',
  decimalSeparator: '.',
  groupSeparator: ',',
  currency: ['$n', '($n)'],
  percent: 'n%',
  dateSeparator: '/',
  shortDate: 'M/d/yyyy',
  longDate: 'dddd, MMMM d, yyyy',
  shortTime: 'h:mm tt',
  longTime: 'h:mm:ss tt',
  monthDay: 'MMMM d',
  dateStyle: 100,
};
const GB_CULTURE: Culture = {
  ...US_CULTURE,
  currency: ['£n', '-£n'],
  shortDate: 'dd/MM/yyyy',
  longDate: 'dd MMMM yyyy',
  shortTime: 'HH:mm',
  longTime: 'HH:mm:ss',
  monthDay: 'd MMMM',
  dateStyle: 113,
};
const EURO_CULTURE: Culture = { ...GB_CULTURE, decimalSeparator: ',', currency: ['n €', '-n €'], percent: 'n %' };

const CULTURES = new Map<string, Culture>([
  ['en-us', US_CULTURE],
  ['en-gb', GB_CULTURE],
  [
    'de-de',
    {
      ...EURO_CULTURE,
      locale: 'de-DE',
      groupSeparator: '.',
      dateSeparator: '.',
      longDate: 'dddd, d. MMMM yyyy',
      monthDay: 'd. MMMM',
    },
  ],
  ['fr-fr', { ...EURO_CULTURE, locale: 'fr-FR', groupSeparator: '\u00a0', longDate: 'dddd d MMMM yyyy' }],
]);

const CULTURE_BY_LANGUAGE = new Map(Object.entries({ en: 'en-us', de: 'de-de', fr: 'fr-fr' }));

export function resolveCulture(name: Expression | undefined): Culture {
  const cultureName = name ? requireConstantText(name, 'The culture') : 'en-US';
  const key = cultureName.toLowerCase();
  return (
    CULTURES.get(CULTURE_BY_LANGUAGE.get(key) ?? key) ??
    throwUnsupportedFeature(
      `The culture "${cultureName}"`,
      'Use en-US, en-GB, de-DE or fr-FR, or spell out the format.',
    )
  );
}

/** Returns the month names starting with January, or the weekday names starting with Sunday. */
export function listCalendarNames({ locale }: Culture, unit: 'month' | 'weekday', width: 'short' | 'long'): string[] {
  const formatter = new Intl.DateTimeFormat(locale, { timeZone: 'UTC', [unit]: width });
  // January 2023 began on a Sunday.
  return unit === 'month'
    ? Array.from({ length: 12 }, (_, month) => formatter.format(Date.UTC(2023, month)))
    : Array.from({ length: 7 }, (_, day) => formatter.format(Date.UTC(2023, 0, day + 1)));
}
