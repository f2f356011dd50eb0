import { posix } from 'node:path';
import { unescape } from 'node:querystring';
import { createUnreadableFileError } from '../errors.ts';
import type { UploadedFile } from '../tables.ts';
import type { NumberedRow } from '../text/header.ts';
import { Archive } from './archive.ts';
import { formatCellNumber, getNumberKind, type NumberKind } from './excel-numbers.ts';
import { parseXmlPart, type XmlListener } from './xml-part.ts';

export interface Sheet {
  readonly name: string;
  readonly isHidden: boolean;
  readonly isEmpty: boolean;
}

export interface SheetRow extends NumberedRow {
  /** The columns whose cell is stored as a number. */
  readonly numericColumns: readonly number[];
  readonly formulas: readonly Formula[];
}

/** The first column of a merged range that spans several rows. */
export interface VerticalMerge {
  readonly column: number;
  readonly firstRow: number;
  readonly lastRow: number;
}

export interface Formula {
  readonly column: number;
  /** `placeholder` is a result of 0 that may never have been calculated. */
  readonly result: 'calculated' | 'missing' | 'placeholder';
}

const MAX_COLUMN_COUNT = 16_384;

/** An .xlsx file. Sheets are streamed, so only the shared strings are held in memory. */
export class Workbook {
  private readonly parts = new Map<string, { path: string; isHidden: boolean }>();
  private relationships: Relationship[] = [];
  private is1904 = false;
  private recalculatesOnLoad = false;
  private readonly entryNames: ReadonlyMap<string, string>;

  private constructor(
    private readonly archive: Archive,
    private readonly isLegacy: boolean,
  ) {
    this.entryNames = new Map(archive.names.map((name) => [normalizePartName(name), name]));
  }

  static withOpen<T>(file: UploadedFile, callback: (workbook: Workbook) => Promise<T>, isLegacy = false): Promise<T> {
    return Archive.withOpen(file, async (archive) => {
      const workbook = new Workbook(archive, isLegacy);
      const relationships = workbook.findEntry('_rels/.rels') ? await workbook.readRelationships('') : [];
      const mainPartPath = relationships.find(({ type }) => type === 'officeDocument')?.path;
      if (!mainPartPath?.toLowerCase().endsWith('.xml'))
        throw createUnreadableFileError(`"${file.name}" is not an .xlsx workbook.`, 'Save it as .xlsx.');
      await workbook.readIndex(mainPartPath);
      return callback(workbook);
    });
  }

  async listSheets(): Promise<Sheet[]> {
    const sheets: Sheet[] = [];
    for (const [name, { path, isHidden }] of this.parts) {
      let isEmpty = true;
      const onCloseTag = (tag: string, text: string): boolean => (isEmpty &&= !text || (tag !== 'v' && tag !== 't'));
      for await (const _ of this.parsePart(path, { close: onCloseTag })) if (!isEmpty) break;
      sheets.push({ name, isHidden, isEmpty });
    }
    return sheets;
  }

  /** Calls `onMerge` after the last row, which is where a sheet lists its merged cells. */
  async *readRows(sheet: string, onMerge?: (merge: VerticalMerge) => void): AsyncGenerator<SheetRow[]> {
    const part = this.parts.get(sheet);
    if (!part) throw createUnreadableFileError(`The workbook has no sheet "${sheet}".`);
    const [strings, kinds] = [await this.readSharedStrings(), await this.readNumberKinds()];
    const rows: SheetRow[] = [];
    const richText = new RichText();
    let row = createRow(0);
    let cell = { column: -1, type: 'n', style: 0, value: '', formula: undefined as string | undefined };

    const getCellText = (): string => {
      const { type, value, formula } = cell;
      if (formula !== undefined) {
        // XlsxWriter stores 0 as every formula's result, and asks the program that opens the file to recalculate.
        const isPlaceholder = value === '0' && this.recalculatesOnLoad;
        const isMissing = value === '' && type !== 'str' && type !== 'inlineStr';
        row.formulas.push({
          column: cell.column,
          result: isMissing ? 'missing' : isPlaceholder ? 'placeholder' : 'calculated',
        });
      }
      if (type === 'inlineStr') return richText.takeText() || value;
      // A formula that was never calculated has no value, which is not the same as an empty one.
      if (value === '') return formula === undefined || type === 'str' ? '' : `=${formula}`;
      if (type === 'b') return String(value !== '0' && value !== 'false');
      if (type === 's') return strings[Number(value)] ?? throwMissingString(value);
      if (type !== 'n') return unescapeText(value);
      row.numericColumns.push(cell.column);
      return formatCellNumber(value, kinds[cell.style], this.is1904);
    };
    const listener: XmlListener = {
      open(tag, attributes) {
        if (tag === 'v') return;
        if (tag === 'c') {
          const { r, t: type = 'n', s: style = 0 } = attributes;
          const columnIndex = r ? parseColumnIndex(r) : cell.column + 1;
          cell = { column: columnIndex, type, style: Number(style), value: '', formula: undefined };
        } else if (tag === 'row') {
          row = createRow(attributes.r ? Number(attributes.r) : row.number + 1);
          cell.column = -1;
        } else if (tag === 'mergeCell') {
          const [, letters = 'A', firstRow, lastRow] = /^([A-Z]+)(\d+):[A-Z]+(\d+)$/.exec(attributes.ref ?? '') ?? [];
          const merge = { column: parseColumnIndex(letters), firstRow: Number(firstRow), lastRow: Number(lastRow) };
          if (merge.lastRow > merge.firstRow) onMerge?.(merge);
        } else richText.open(tag);
      },
      close(tag, text) {
        if (tag === 'v') cell.value = text;
        else if (tag === 'f') cell.formula = text;
        else if (tag === 'row') rows.push(row);
        else if (tag !== 'c') richText.close(tag, text);
        else {
          const value = getCellText();
          if (value !== '') row.cells[cell.column] = value;
        }
      },
    };
    for await (const _ of this.parsePart(part.path, listener)) yield rows.splice(0);
  }

  private async readIndex(path: string): Promise<void> {
    this.relationships = await this.readRelationships(path);
    const sheets = new Map(
      this.relationships
        .filter(({ type }) => type === 'worksheet')
        .map((relationship) => [relationship.id, relationship.path]),
    );
    await this.readPart(path, {
      open: (tag, attributes) => {
        if (tag === 'workbookPr') this.is1904 ||= ['1', 'true'].includes(attributes.date1904 ?? '');
        if (tag === 'calcPr') this.recalculatesOnLoad = ['1', 'true'].includes(attributes.fullCalcOnLoad ?? '');
        if (tag !== 'sheet') return;
        const { name = '', state = 'visible' } = attributes;
        const part = sheets.get(Object.entries(attributes).find(([key]) => key.endsWith(':id'))?.[1] ?? '');
        if (part) this.parts.set(unescapeText(name), { path: part, isHidden: state !== 'visible' });
      },
    });
  }

  private async readRelationships(part: string): Promise<Relationship[]> {
    const directory = posix.dirname(part);
    const relationships: Relationship[] = [];
    await this.readPart(posix.join(directory, '_rels', `${posix.basename(part)}.rels`), {
      open(tag, { Id = '', Type = '', Target = '' }) {
        const path = posix.resolve('/', directory, Target).slice(1);
        if (tag === 'Relationship') relationships.push({ id: Id, type: posix.basename(Type), path });
      },
    });
    return relationships;
  }

  private async readSharedStrings(): Promise<string[]> {
    const strings: string[] = [];
    const richText = new RichText();
    await this.readRelatedPart('sharedStrings', {
      open: (tag) => richText.open(tag),
      close: (tag, text) => (tag === 'si' ? strings.push(richText.takeText()) : richText.close(tag, text)),
    });
    return strings;
  }

  /** Returns the number kind of each cell style, by style index. */
  private async readNumberKinds(): Promise<NumberKind[]> {
    const codes = new Map<string, string>();
    const kinds: NumberKind[] = [];
    let section = '';
    await this.readRelatedPart('styles', {
      open: (tag, { numFmtId = '0', formatCode = '' }) => {
        if (['numFmts', 'cellStyleXfs', 'cellXfs', 'dxfs'].includes(tag)) section = tag;
        if (tag === 'numFmt' && section === 'numFmts') codes.set(numFmtId, formatCode);
        if (tag === 'xf' && section === 'cellXfs')
          kinds.push(getNumberKind(Number(numFmtId), codes.get(numFmtId), this.isLegacy));
      },
    });
    return kinds;
  }

  private async readRelatedPart(type: string, listener: XmlListener): Promise<void> {
    const relationship = this.relationships.find((candidate) => candidate.type === type);
    if (relationship && this.findEntry(relationship.path)) await this.readPart(relationship.path, listener);
  }

  private async readPart(path: string, listener: XmlListener): Promise<void> {
    for await (const _ of this.parsePart(path, listener));
  }

  /** Parses the part `path`, and yields after each chunk. */
  private parsePart(path: string, listener: XmlListener): AsyncGenerator<void> {
    return parseXmlPart(this.archive.stream(this.findEntry(path) ?? path), listener, this.isLegacy);
  }

  /** Returns the name of the zip entry that holds the part `path`. */
  private findEntry(path: string): string | undefined {
    if (this.archive.has(path)) return path;
    return this.isLegacy ? undefined : this.entryNames.get(normalizePartName(path));
  }
}

/** Part names are percent-encoded, and are compared without regard to case (ECMA-376, part 2). */
function normalizePartName(name: string): string {
  return unescape(name).replaceAll('\\', '/').toLowerCase();
}

function createRow(number: number): {
  number: number;
  cells: (string | undefined)[];
  numericColumns: number[];
  formulas: Formula[];
} {
  return { number, cells: [], numericColumns: [], formulas: [] };
}

interface Relationship {
  readonly id: string;
  readonly type: string;
  readonly path: string;
}

/** Joins the runs of a text, without the phonetic guides that Japanese workbooks add. */
class RichText {
  private text = '';
  private isPhonetic = false;

  open(tag: string): void {
    if (tag === 'rPh') this.isPhonetic = true;
  }

  close(tag: string, text: string): void {
    if (tag === 'rPh') this.isPhonetic = false;
    if (tag === 't' && !this.isPhonetic) this.text += text;
  }

  takeText(): string {
    const text = unescapeText(this.text);
    this.text = '';
    return text;
  }
}

/** Decodes escapes such as `_x000D_`, which stand for characters that XML cannot contain. */
function unescapeText(text: string): string {
  return text.replace(/_x([\da-fA-F]{4})_/g, (_, code: string) => String.fromCharCode(parseInt(code, 16)));
}

function parseColumnIndex(reference: string): number {
  let columnNumber = 0;
  for (let index = 0; reference.charCodeAt(index) >= 65; index++)
    columnNumber = columnNumber * 26 + (reference.charCodeAt(index) & 31);
  if (columnNumber < 1 || columnNumber > MAX_COLUMN_COUNT) throw new Error(`there is no cell ${reference}`);
  return columnNumber - 1;
}

function throwMissingString(index: string): never {
  throw new Error(`there is no shared string ${index}`);
}
