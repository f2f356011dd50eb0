const MISSING_VALUE_MARKERS = [
  // R, pandas, SQL clients, database dumps, SAS and Stata.
  String.raw`n/?a|n\.a\.|<na>|[+-]?nan|nat|null|\(null\)|none|nil|\\N|\.`,
  // Typed by hand.
  String.raw`-{1,3}|[–—?]`,
  // Spreadsheet errors in any language, such as #N/A, #DIV/0!, #NAME? and #WERT!.
  String.raw`#n/[ad]|#nv|#[¡¿]?\p{L}[\p{L}/0_]*[!?]`,
];
const MISSING_VALUE_PATTERN = new RegExp(`^(?:${MISSING_VALUE_MARKERS.join('|')})$`, 'iu');

/** Whether trimmed `text` stands for NULL in a column of numbers, dates, times or booleans. */
export function isMissingValueMarker(text: string): boolean {
  return MISSING_VALUE_PATTERN.test(text);
}
