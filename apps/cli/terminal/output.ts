import { stringifyJson } from '#client';
import { formatRecord, type Cell, formatTable, type Table } from './table.ts';
import { applyStyle, escapeLine, escapeMultilineText, type Style } from './text.ts';

export type Columns<Item> = Record<string, (item: Item) => Cell>;

/** Prints a command's output. All values are treated as untrusted, so control characters are escaped. */
export class Output {
  constructor(readonly isJson: boolean) {}

  /** Prints `value` as JSON under `--json`, and otherwise calls `printAsText`. */
  printResult(value: unknown, printAsText: () => void): void {
    if (this.isJson) this.printJson(value);
    else printAsText();
  }

  printJson(value: unknown): void {
    this.printText(stringifyJson(value, 2));
  }

  printMessage(response: { message: string }): void {
    this.printResult(response, () => this.printLine(response.message));
  }

  printList<Item>(items: readonly Item[], columns: Columns<Item>): void {
    this.printResult(items, () =>
      items.length === 0 ? this.printNote('No results.') : this.printTable(items, columns),
    );
  }

  printPage<Item>(page: { nextCursor: string | null }, items: readonly Item[], columns: Columns<Item>): void {
    this.printResult(page, () => {
      this.printList(items, columns);
      if (page.nextCursor) this.printNote(`There are more results: add --cursor ${page.nextCursor}`);
    });
  }

  printTable<Item>(items: readonly Item[], columns: Columns<Item>): void {
    const rows = items.map((item) => Object.values(columns).map((getCell) => getCell(item) ?? undefined));
    this.writeLines(formatTable({ headings: Object.keys(columns), rows }, getTerminalWidth()).lines);
  }

  /** Prints a query's rows as a table, or as one record per row if the table is wider than the terminal. */
  printRows(table: Table): void {
    const { lines, fits } = formatTable(table, getTerminalWidth());
    if (fits || table.rows.length === 0) return this.writeLines(lines);
    this.writeLines(
      table.rows.flatMap((row) => [...formatRecord(table.headings.map((name, index) => [name, row[index]])), '']),
    );
  }

  printRecord(fields: object): void {
    this.writeLines(formatRecord(Object.entries(fields).map(([name, cell]) => [name, (cell as Cell) ?? undefined])));
  }

  /** Prints one line. A part is either plain text or a `[style, text]` pair. */
  printLine(...parts: (string | readonly [Style, string])[]): void {
    this.writeLines([
      parts
        .map((part) => (typeof part === 'string' ? escapeLine(part) : applyStyle(part[0], escapeLine(part[1]))))
        .join(''),
    ]);
  }

  printText(text: string): void {
    this.writeLines([escapeMultilineText(text)]);
  }

  /** Prints to the standard error, so that the note does not end up in piped output. */
  printNote(text: string): void {
    process.stderr.write(`${applyStyle('dim', escapeMultilineText(text), process.stderr)}\n`);
  }

  private writeLines(lines: readonly string[]): void {
    process.stdout.write(`${lines.join('\n')}\n`);
  }
}

function getTerminalWidth(): number {
  return (process.stdout.isTTY && process.stdout.columns) || Infinity;
}
