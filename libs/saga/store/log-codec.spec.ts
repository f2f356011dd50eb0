import type { PlannedStep, StateChange, Task } from '../core/index.ts';
import { decodeInitialLogEntry, encodeInitialLogEntry, type InitialLogEntry } from './initial-entry-codec.ts';
import { decodeLogEntry, encodeLogEntry } from './log-codec.ts';
import { HAS_IN_FLIGHT_TASK_SQL } from './task-codec.ts';

// The JSON in this file is format 1. Databases hold such text, so a failure here is a defect in the codec.

const PENDING_TASK: Task = { status: 'pending', fencingToken: 0, attempts: 0 };
const PENDING_JSON = '{"status":"pending","fence":0,"attempts":0}';

const CHANGES: { [Kind in StateChange['kind']]: [StateChange & { kind: Kind }, string] } = {
  action: [{ kind: 'action', stepIndex: 1, task: PENDING_TASK }, `{"step":1,"action":${PENDING_JSON}}`],
  undo: [{ kind: 'undo', stepIndex: 1, task: PENDING_TASK }, `{"step":1,"undo":${PENDING_JSON}}`],
  gap: [
    { kind: 'gap', stepIndex: 1, gap: { reason: 'conflict', message: 'Changed.', details: { table: 'stock' } } },
    '{"step":1,"gap":{"reason":"conflict","message":"Changed.","details":{"table":"stock"}}}',
  ],
  undo_finished: [{ kind: 'undo_finished', stepIndex: 1 }, '{"step":1,"released":true}'],
  failure_ignored: [{ kind: 'failure_ignored', stepIndex: 1 }, '{"step":1,"passed":true}'],
  repair: [
    { kind: 'repair', stepIndex: 1, repair: { action: 'accept', by: 'admin', note: 'Refunded.' } },
    '{"step":1,"repair":{"action":"accept","by":"admin","note":"Refunded."}}',
  ],
  status: [{ kind: 'status', status: 'compensated' }, '{"status":"compensated"}'],
  abort: [{ kind: 'abort', reason: 'Cancelled.' }, '{"abort":"Cancelled."}'],
  resume: [{ kind: 'resume' }, '{"resumed":true}'],
  start: [{ kind: 'start' }, '{"started":true}'],
  locks_acquired: [{ kind: 'locks_acquired' }, '{"locksAcquired":true}'],
  hold: [
    { kind: 'hold', stepIndex: 1, hold: { phase: 'undo', waitingFor: { kind: 'rate_limit', name: 'api' } } },
    '{"step":1,"hold":{"phase":"undo","waitingFor":{"kind":"rate_limit","name":"api"}}}',
  ],
  signal: [{ kind: 'signal', name: 'paid', body: null, by: 'admin' }, '{"signal":"paid","body":null,"by":"admin"}'],
  webhook: [{ kind: 'webhook', deliveryIndex: 2, task: PENDING_TASK }, `{"notice":2,"task":${PENDING_JSON}}`],
  fan_out: [{ kind: 'fan_out', parentIndex: 1, itemCount: 3 }, '{"fanOut":1,"items":3}'],
  expand: [{ kind: 'expand', parentIndex: 1 }, '{"expand":1}'],
};

function expectStoredChange(change: StateChange, changeJson: string): void {
  const entry = { at: 1000, changes: [change] };
  const text = `{"at":1000,"changes":[${changeJson}]}`;
  expect(encodeLogEntry(entry)).toBe(text);
  expect(decodeLogEntry(text)).toEqual(entry);
}

it.each(Object.keys(CHANGES) as StateChange['kind'][])('encodes and decodes a change of kind %s', (kind) => {
  const [change, changeJson] = CHANGES[kind];
  expectStoredChange(change, changeJson);
});

it('encodes and decodes every valued field of a task', () => {
  const task: Task = {
    status: 'unknown',
    fencingToken: 1,
    attempts: 2,
    node: 3,
    startedAt: 4,
    endedAt: 5,
    output: { body: 6 },
    commitOrder: 7,
    undoData: [8],
    retryBudgetUsed: 9,
    error: 'Timeout.',
    inDoubtState: 'in_flight',
    undoIndex: 10,
    idempotencyKeyVersion: 11,
    retryingSince: 12,
    unreachableTarget: 'shop',
    notBefore: 13,
    waitEndsAt: 14,
    resolutionError: 'Reset.',
    interruption: { priorInDoubtState: 'response_received' },
  };

  expectStoredChange(
    { kind: 'action', stepIndex: 0, task },
    '{"step":0,"action":{"status":"unknown","fence":1,"attempts":2,"node":3,"startedAt":4,"endedAt":5,' +
      '"output":{"body":6},"order":7,"undoData":[8],"spent":9,"error":"Timeout.","doubt":"may_land","sequence":10,' +
      '"round":11,"retryingSince":12,"unreachableTarget":"shop","notBefore":13,"until":14,' +
      '"resolutionError":"Reset.","interruption":{"priorDoubt":"answered"}}}',
  );
});

it.each([
  ['isReadOnly', 'isReadOnly'],
  ['isResolvingInDoubt', 'settling'],
  ['isForced', 'force'],
  ['isOutOfOrder', 'outOfTurn'],
  ['isManuallyFailed', 'presumed'],
  ['isSuperseded', 'isSuperseded'],
])('stores the task flag %s as "%s"', (field, storedKey) => {
  expectStoredChange(
    { kind: 'undo', stepIndex: 0, task: { ...PENDING_TASK, [field]: true } },
    `{"step":0,"undo":{"status":"pending","fence":0,"attempts":0,"${storedKey}":true}}`,
  );
});

it('writes the text that HAS_IN_FLIGHT_TASK_SQL searches for only when a task is in flight', () => {
  const [, searchText] = /'(.+)'/.exec(HAS_IN_FLIGHT_TASK_SQL)!;
  const hasSearchText = (inDoubtState: Task['inDoubtState']) =>
    encodeLogEntry({
      at: 0,
      changes: [{ kind: 'action', stepIndex: 0, task: { ...PENDING_TASK, inDoubtState } }],
    }).includes(searchText!);

  expect([hasSearchText('in_flight'), hasSearchText('response_received')]).toEqual([true, false]);
});

it('encodes and decodes the initial entry, with "sealedHeaders" as its last key', () => {
  const plan: PlannedStep[] = [
    {
      source: 'shop',
      database: 'main',
      tableAndKeyColumns: ['orders', 'id'],
      table: 'Orders',
      compensationTable: 'Refund',
      guarantee: 'exactly_once',
      compensation: 'automatic',
      dependencyIndexes: [],
      whenReadsItem: true,
    },
    {
      unregisteredOrigins: { action: 'http://a.test', undo: 'http://b.test' },
      guarantee: 'idempotent',
      compensation: 'restcall',
      rejectsLateRequests: true,
      dependencyIndexes: [0],
      undoNeedsOutput: true,
      pivot: true,
    },
  ];
  const entry: InitialLogEntry = {
    sagaId: 'order-1',
    createdAt: 1000,
    catalogVersion: 2,
    request: { steps: [] },
    definition: { name: 'checkout', version: 3, submitted: {} },
    trace: { traceparent: 'parent', tracestate: 'state' },
    plan,
    encryptedSecrets: 'ciphertext',
  };
  const text =
    '{"sagaId":"order-1","createdAt":1000,"catalogVersion":2,"request":{"steps":[]},' +
    '"definition":{"name":"checkout","version":3,"submitted":{}},"trace":{"traceparent":"parent","tracestate":"state"},' +
    '"plan":[{"source":"shop","database":"main","rowsBy":["orders","id"],"table":"Orders","compensationTable":"Refund",' +
    '"guarantee":"exactly_once","compensation":"automatic","needs":[],"whenReadsItem":true},' +
    '{"unregisteredOrigins":{"action":"http://a.test","undo":"http://b.test"},"guarantee":"idempotent",' +
    '"compensation":"restcall","rejectsLateRequests":true,"needs":[0],"undoNeedsOutput":true,"pivot":true}],' +
    '"sealedHeaders":"ciphertext"}';

  expect(encodeInitialLogEntry(entry)).toBe(text);
  expect(decodeInitialLogEntry(text)).toEqual(entry);
});
