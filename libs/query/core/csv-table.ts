const [QUOTE, COMMA, LINE_FEED] = ['"', ',', '\n'].map((character) => character.charCodeAt(0));

/** Reads canonical CSV in place, so that only the fields that are used become strings. */
export class CsvTable {
  readonly text: string;
  readonly rowCount: number;
  /** The offset in `text` of each field, row by row, and then the length of `text`. */
  private readonly offsets = [0];

  constructor(
    csv: Buffer,
    private readonly columnCount: number,
  ) {
    const text = csv.toString();
    let isQuoted = false;
    for (let offset = 0; offset < text.length; offset++) {
      const code = text.charCodeAt(offset);
      if (code === QUOTE) isQuoted = !isQuoted;
      else if (!isQuoted && (code === COMMA || code === LINE_FEED)) this.offsets.push(offset + 1);
    }
    this.text = text;
    this.rowCount = text === '' ? 0 : (this.offsets.length - 1) / columnCount;
  }

  /** Returns the offset of a field in `text`. With `columnIndex` past the last column, returns that of the next row. */
  getOffset(rowIndex: number, columnIndex: number): number {
    return this.offsets[rowIndex * this.columnCount + columnIndex]!;
  }

  getRowLength(rowIndex: number): number {
    return this.getOffset(rowIndex + 1, 0) - this.getOffset(rowIndex, 0);
  }

  readValue(rowIndex: number, columnIndex: number): string | null {
    const field = this.text.slice(this.getOffset(rowIndex, columnIndex), this.getOffset(rowIndex, columnIndex + 1) - 1);
    return field.startsWith('"') ? field.slice(1, -1).replaceAll('""', '"') : field || null;
  }

  readColumn(columnIndex: number): (string | null)[] {
    return Array.from({ length: this.rowCount }, (_, rowIndex) => this.readValue(rowIndex, columnIndex));
  }
}
