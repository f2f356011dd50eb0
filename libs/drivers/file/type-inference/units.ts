const CURRENCY_SYMBOL_PATTERN = String.raw`(?:US|AU|CA|NZ|HK|MX|NT|[ACRS])?\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|BRL|SEK|NOK|DKK|PLN|kr|zł|Kč`;
const MEASUREMENT_UNIT_PATTERN = String.raw`[mk]?g|lbs?|oz|[mck]?m|m?[lL]|ms|kWh?|[kKMGT]B|°[CF]|pcs`;
const DIGITS_PATTERN = String.raw`[.,]?\d(?:[\d.,'’\s]*\d)?`;
/** A currency code needs a space before its amount, because `CAD100` is more likely an identifier. */
const AMOUNT_PATTERN = new RegExp(
  String.raw`^[(+−-]?(?:(${CURRENCY_SYMBOL_PATTERN})(?:(?<!\p{L})|\s)\s*(?:[(+−-]?${DIGITS_PATTERN}|-)|${DIGITS_PATTERN}(?:\s?(${CURRENCY_SYMBOL_PATTERN}|%)|\s(${MEASUREMENT_UNIT_PATTERN})))[)-]?$`,
  'u',
);
const CURRENCY_PATTERN = new RegExp(`^(?:${CURRENCY_SYMBOL_PATTERN})$`, 'u');

/** Returns the currency, percent sign or unit of measure of an amount such as `($20.00)`, `9%` or `12 kg`. */
export function findUnit(text: string): string | undefined {
  const [, prefix, suffix, measure] = AMOUNT_PATTERN.exec(text) ?? [];
  return prefix ?? suffix ?? measure;
}

/** Returns the pattern of `unit` for a case-insensitive match that still tells milli from mega, and bytes from bits. */
export function buildUnitPattern(unit: string): string {
  if (isCurrency(unit)) return RegExp.escape(unit);
  return Array.from(unit, (letter) => (/[mMB]/.test(letter) ? `(?-i:${letter})` : RegExp.escape(letter))).join('');
}

export function isCurrency(unit: string): boolean {
  return CURRENCY_PATTERN.test(unit);
}

/** Whether amounts in this currency never have three decimals after a comma, so that `$1,500` is unambiguous. */
export function hasCommaGrouping(unit: string | undefined): boolean {
  return /^(?:(?:US)?\$|[£¥￥₹₩]|USD|GBP|JPY|CNY|INR)$/.test(unit ?? '');
}
