import { TOMBSTONE_STATE } from '../base/receipts.ts';
import { decodeReceiptContent, decodeUndoData, encodeReceiptContent, encodeUndoData } from './receipt-format.ts';
import { listChanges, type ReceiptContent } from './receipt-content.ts';

// The stored values are JSON text, so that an automated rename of a property cannot update them.
const STORED_CHANGES = `[{
  "kind": "insert", "table": "stock", "key": ["id"], "columns": ["id"], "rows": [["2"]], "before": [["1"]],
  "set": ["id"], "incremented": ["id"], "by": "700", "made": ["audit 1"]
}]`;
const STORED_UNDO_FIELDS = `
  "changes": ${STORED_CHANGES},
  "history": [{ "patch": { "row": "a:0" }, "previous": { "0000": null } }],
  "sideEffects": {
    "diffs": [{
      "table": "audit", "key": ["id"], "columns": [{ "name": "id", "form": "number" }],
      "rows": [{ "before": null, "after": ["1"] }]
    }],
    "appends": [{ "tables": ["log"], "count": 1 }],
    "unverifiedTables": ["totals"]
  }`;
const STORED_CONTENT = `{
  "rowCount": 1, "columns": ["id"], "forms": ["number"], "rows": [["2"]],
  "isUncounted": true, "isReadOnly": true, "truncated": false,
  "out": { "columns": ["total"], "forms": [null], "rows": [[null]] },
  "inserted": { "table": "stock", "by": "700" },
  "unrestored": { "message": "Not restored.", "detailsJson": "{}" },
  ${STORED_UNDO_FIELDS}
}`;

const CONTENT: Required<ReceiptContent> = {
  rowCount: 1,
  columns: ['id'],
  codecs: ['number'],
  rows: [['2']],
  isRowCountUnknown: true,
  isReadOnly: true,
  truncated: false,
  out: { columns: ['total'], codecs: [null], rows: [[null]] },
  insertOrigin: { table: 'stock', transactionId: '700' },
  unrestored: { message: 'Not restored.', detailsJson: '{}' },
  changes: [
    {
      kind: 'insert',
      table: 'stock',
      key: ['id'],
      columns: ['id'],
      rows: [['2']],
      before: [['1']],
      set: ['id'],
      incremented: ['id'],
      transactionId: '700',
      triggerRowAddresses: ['audit 1'],
    },
  ],
  history: [{ patch: { row: 'a:0' }, previous: { '0000': null } }],
  sideEffects: {
    diffs: [
      {
        table: 'audit',
        key: ['id'],
        columns: [{ name: 'id', codec: 'number' }],
        rows: [{ before: null, after: ['1'] }],
      },
    ],
    appends: [{ tables: ['log'], count: 1 }],
    unverifiedTables: ['totals'],
  },
};
const UNDO_RECORD = { changes: listChanges(CONTENT), history: CONTENT.history, sideEffects: CONTENT.sideEffects };

it('encodes and decodes every key of a receipt', () => {
  expect(JSON.parse(encodeReceiptContent(CONTENT))).toEqual(JSON.parse(STORED_CONTENT));
  expect(decodeReceiptContent(STORED_CONTENT)).toEqual(CONTENT);
});

it("keeps the stored key of the side effects of an upsert's updates", () => {
  const stored = JSON.parse(STORED_CONTENT);
  stored.changes.push(JSON.parse(`{ "kind": "update", "sideEffects": ${JSON.stringify(stored.sideEffects)} }`));
  const content = decodeReceiptContent(JSON.stringify(stored));

  expect(content.changes![1]!.sideEffects).toEqual(CONTENT.sideEffects);
  expect(JSON.parse(encodeReceiptContent(content))).toEqual(stored);
});

it('encodes the text that the queries for insert receipts match', () => {
  expect(encodeReceiptContent(CONTENT)).toContain('"changes":[{"kind":"insert"');
  expect(encodeReceiptContent(CONTENT)).toContain('"inserted":{');
});

it('fills in the rows and the transaction id that a stored change shares with the output', () => {
  const content = decodeReceiptContent(`{
    "rowCount": 1, "columns": ["id"], "forms": ["number"], "rows": [["2"]], "inserted": { "table": "stock", "by": "700" },
    "changes": [{ "kind": "insert", "table": "stock", "key": ["id"], "columns": ["id"] }]
  }`);
  const [change] = listChanges(content)!;

  expect([change!.rows, change!.transactionId]).toEqual([[['2']], '700']);
});

it('encodes and decodes undoData', () => {
  expect(JSON.parse(encodeUndoData(UNDO_RECORD))).toEqual(JSON.parse(`{${STORED_UNDO_FIELDS}}`));
  expect(decodeUndoData(`{${STORED_UNDO_FIELDS}}`)).toEqual(UNDO_RECORD);
  expect(decodeUndoData(undefined)).toEqual({});
});

it('decodes the undoData of format 1, which is an array of changes', () => {
  expect(decodeUndoData(STORED_CHANGES)).toEqual({ changes: UNDO_RECORD.changes });
});

it('keeps the stored state of a tombstone', () => {
  expect(TOMBSTONE_STATE).toBe('barred');
});
