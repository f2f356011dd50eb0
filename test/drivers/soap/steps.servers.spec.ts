import { listCodeBlocks } from '../../docs/manual.ts';
import { getGapReasons, getStepStatuses } from '../../support/api.ts';
import { buildOperationReply, buildElement, buildFaultReply, buildComplexType, buildWsdl } from '../../support/soap.ts';
import { useStack } from '../../support/stack.ts';
import { SHORT_BACKOFF_RETRY, buildRejectedStep } from '../../support/steps.ts';

const stack = useStack();
const [source, capability, query, reserveStep] = listCodeBlocks('docs/sources/soap.md')
  .filter(({ text }) => /"erp"|stock_levels|"Reserve"/.test(text))
  .map(({ text }) => JSON.parse(text.slice(text.indexOf('{'))));

const schema = [
  buildComplexType('Level', { sku: 'xs:string', onHand: 'xs:decimal' }),
  buildElement('GetStock', { depot: 'xs:string' }),
  buildElement('GetStockResponse', { level: 't:Level minOccurs="0" maxOccurs="unbounded"' }),
  buildElement('Reserve', { sku: 'xs:string', quantity: 'xs:int' }),
  buildElement('ReserveResponse', { reservationId: 'xs:long' }),
  buildElement('Release', { reservationId: 'xs:long' }),
  buildElement('ReleaseResponse', {}),
  buildElement('SoldOut', {}),
].join('');
const reserveReply = buildOperationReply('Reserve', '<reservationId>9007199254740993</reservationId>');
const runSaga = (...laterSteps: object[]) =>
  stack.api.run({
    steps: [{ ...reserveStep, retry: SHORT_BACKOFF_RETRY, compensationRetry: SHORT_BACKOFF_RETRY }, ...laterSteps],
  });

beforeAll(async () => {
  const operations = { GetStock: undefined, Reserve: 'SoldOut', Release: undefined };
  stack.service.on('/stock.svc', { body: buildWsdl({ schema, operations, address: `${stack.service.url}/calls` }) });
  const connectionStringTemplate = source.connectionStringTemplate.replace(/^https:\/\/[^/]+/, stack.service.url);
  await stack.api.requestOk('POST', '/api/datasources', { ...source, connectionStringTemplate });
  await stack.api.requestOk('POST', '/api/capabilities', capability);
  await stack.api.requestOk('POST', '/api/datasources/erp/discover', { register: true });
});

it("reads an operation as a table, with the query's parameters", async () => {
  stack.service.on(
    '/calls',
    buildOperationReply('GetStock', '<level><sku>007</sku><onHand>12345678901234567890.5</onHand></level>'),
  );

  const { text } = await stack.api.post('/api/query', query);

  expect(text).toMatch(/"sku":"007","onHand":12345678901234567890\.50*\}/);
  expect(stack.service.calls).toMatchObject([
    { body: expect.stringContaining('depot>North<'), headers: { authorization: `Basic ${btoa('kiwi:change me')}` } },
  ]);
});

it('fails a query with an error that names the cause', async () => {
  stack.service.on('/calls', buildFaultReply('s:Client', 'No such depot'));
  const getQueryProblem = async (body: object) => (await stack.api.post('/api/query', body)).body;

  expect((await getQueryProblem(query)).detail).toMatch(/"erp".*GetStock.*Client: No such depot/);
  expect((await getQueryProblem({ sql: query.sql })).code).toBe('UNKNOWN_PARAMETER');
  expect((await getQueryProblem({ sql: 'SELECT * FROM Reserve' })).detail).toMatch(/a procedure that writes/);
});

it('undoes an operation with another, which reads its output and is retried', async () => {
  stack.service.on('/calls', reserveReply, buildFaultReply('s:Client', 'Locked'), buildOperationReply('Release', ''));

  const result = await runSaga(buildRejectedStep(reserveStep.id));

  expect(result).toMatchObject({ status: 'compensated', gaps: [] });
  const [actionCall, , undoCall] = stack.service.listCalls('/calls');
  expect(undoCall!.body).toContain('reservationId>9007199254740993<');
  expect(undoCall!.headers['kiwi-compensates']).toBe(actionCall!.headers['idempotency-key']);
});

it.each([
  [buildFaultReply('s:Server', 'None left', '<SoldOut/>'), 'failed', {}],
  [buildFaultReply('s:Server', 'Crashed'), 'unknown', { reserve: 'outcome_unknown' }],
])('does not retry a call that may have taken effect (%#)', async (reply, status, gaps) => {
  stack.service.on('/calls', reply);

  const result = await runSaga();

  expect([getStepStatuses(result), getGapReasons(result), stack.service.calls.length]).toEqual([
    { reserve: status },
    gaps,
    1,
  ]);
});

it("plans the source's guarantee, and rejects unsupported or incomplete steps", async () => {
  const planStep = async (step: object) => (await stack.api.post('/api/sagas/plan', { steps: [step] })).body;
  expect((await planStep(reserveStep)).steps).toMatchObject([{ guarantee: 'at_most_once' }]);
  expect((await planStep({ id: 'a', operation: 'rawsql', dataSource: 'erp', actionSql: 'x' })).status).toBe(422);
  expect((await planStep({ ...reserveStep, spParameters: { sku: 'A' } })).detail).toMatch(
    /needs the parameter "quantity"/,
  );
});
