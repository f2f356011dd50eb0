import { randomUUID } from 'node:crypto';
import { readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { DuckDBInstance } from '@duckdb/node-api';
import avro from 'avsc';
import { ZipFile } from 'yazl';

export type Entries = Record<string, string | Buffer>;

let instance: Promise<DuckDBInstance> | undefined;

export async function queryDuckDb(sql: string) {
  const connection = await (await (instance ??= DuckDBInstance.create())).connect();
  try {
    return (await connection.runAndReadAll(`SET TimeZone = 'UTC'; ${sql}`)).getRowsJson();
  } finally {
    connection.closeSync();
  }
}

export async function buildParquet(selectSql: string, fieldIds?: string) {
  const path = join(tmpdir(), `kiwi-${randomUUID()}.parquet`);
  await queryDuckDb(`COPY (${selectSql}) TO '${path}' (FORMAT parquet${fieldIds ? `, FIELD_IDS ${fieldIds}` : ''})`);
  return readFile(path).finally(() => rm(path));
}

export function buildZip(entries: Entries, options: { mode?: number; compress?: boolean } = {}) {
  const archive = new ZipFile();
  for (const [name, content] of Object.entries(entries)) archive.addBuffer(Buffer.from(content), name, options);
  archive.end();
  return buffer(archive.outputStream);
}

export function buildAvroFile(fields: Record<string, unknown>, records: object[], options: object = {}) {
  const encoder = new avro.streams.BlockEncoder(buildAvroRecordSchema('Row', fields), options);
  for (const record of records) encoder.write(record);
  return buffer(encoder.end());
}

export function buildAvroRecordSchema(name: string, fields: Record<string, unknown>): any {
  return { type: 'record', name, fields: Object.entries(fields).map(([field, type]) => ({ name: field, type })) };
}

/** A cell's value. A tuple is a number with its format code, and `xml` is the raw XML that follows `<c r="…"`. */
export type Cell = string | number | boolean | null | [number, string] | { xml: string };

/** Builds an .xlsx file. `editParts` can change the XML parts before they are zipped. */
export function buildWorkbook(
  sheets: Record<string, Cell[][]>,
  { is1904 = false, editParts = (parts: Record<string, string>): Entries => parts } = {},
) {
  const strings = new Map<string, number>();
  const formats = new Map<string, number>();
  const getOrAddIndex = (map: Map<string, number>, key: string) => map.get(key) ?? map.set(key, map.size).size - 1;
  const escapeXml = (text: string) => text.replace(/[&<"]/g, (character) => `&#${character.charCodeAt(0)};`);
  const joinXml = <T>(items: Iterable<T>, formatItem: (item: T, index: number) => string) =>
    [...items].map(formatItem).join('');
  const formatCell = (cell: Cell) => {
    if (cell === null) return '>';
    if (typeof cell === 'string') return ` t="s"><v>${getOrAddIndex(strings, cell)}</v>`;
    if (Array.isArray(cell)) return ` s="${getOrAddIndex(formats, cell[1]) + 1}"><v>${cell[0]}</v>`;
    if (typeof cell === 'object') return cell.xml;
    return `${typeof cell === 'boolean' ? ' t="b"' : ''}><v>${Number(cell)}</v>`;
  };
  const formatRow = (cells: Cell[], rowIndex: number) =>
    `<row r="${rowIndex + 1}">${joinXml(cells, (cell, columnIndex) => `<c r="${String.fromCharCode(65 + columnIndex)}${rowIndex + 1}"${formatCell(cell)}</c>`)}</row>`;
  const formatRelationships = (targets: string[][]) =>
    `<Relationships>${joinXml(targets, ([type, target], id) => `<Relationship Id="r${id}" Type="relationships/${type}" Target="${target}"/>`)}</Relationships>`;

  const parts = Object.values(sheets).map((rows, index) => [
    `xl/sheet${index}.xml`,
    `<worksheet><sheetData>${joinXml(rows, formatRow)}</sheetData></worksheet>`,
  ]);
  return buildZip(
    editParts({
      '_rels/.rels': formatRelationships([['officeDocument', 'xl/workbook.xml']]),
      'xl/workbook.xml': `<workbook xmlns:r="relationships"><workbookPr date1904="${is1904}"/>
      <sheets>${joinXml(Object.keys(sheets), (name, id) => `<sheet name="${escapeXml(name)}" r:id="r${id}"/>`)}</sheets></workbook>`,
      'xl/_rels/workbook.xml.rels': formatRelationships([
        ...parts.map(([path]) => ['worksheet', `/${path}`]),
        ['sharedStrings', 'strings.xml'],
        ['styles', 'styles.xml'],
      ]),
      ...Object.fromEntries(parts),
      'xl/strings.xml': `<sst>${joinXml(strings.keys(), (text) => `<si><t>${escapeXml(text)}</t></si>`)}</sst>`,
      'xl/styles.xml': `<styleSheet>
      <numFmts>${joinXml(formats.keys(), (code, id) => `<numFmt numFmtId="${164 + id}" formatCode="${escapeXml(code)}"/>`)}</numFmts>
      <cellXfs><xf numFmtId="0"/>${joinXml(formats.keys(), (_, id) => `<xf numFmtId="${164 + id}"/>`)}</cellXfs></styleSheet>`,
    }),
  );
}

/** Builds the start of a password-protected workbook: a compound file that names an `EncryptedPackage` stream. */
export function buildEncryptedWorkbook() {
  const file = Buffer.alloc(2048);
  file.write('d0cf11e0a1b11ae1', 'hex');
  file.write('EncryptedPackage', 1152, 'utf16le');
  return file;
}
