import { gzipSync } from 'node:zlib';
import { ExactNumber, stringifyJson } from '#json';
import { SoapConnector } from '../../../libs/drivers/soap/soap-connector.ts';
import { type Reply, type Service, startService } from '../../support/service.ts';
import {
  buildOperationReply,
  buildElement,
  buildEnvelopeReply,
  buildFaultReply,
  buildSequence,
  buildComplexType,
  buildWsdl,
} from '../../support/soap.ts';
import { createAttemptContext } from '../postgres/target.ts';

let service: Service;
let otherService: Service;

const UNBOUNDED_ATTRIBUTES = 'minOccurs="0" maxOccurs="unbounded"';
const ATTEMPT_CONTEXT = { ...createAttemptContext(20_000), saga: 'a-saga', step: 3, trace: { traceparent: 'a-trace' } };

function openSource(fields: object = {}, url = `${service.url}/wsdl`) {
  const config = { name: 'erp', connectionStringTemplate: url, options: {}, ...fields };
  return new SoapConnector(config, { concurrency: 1, maxUndoRows: 1, maxResponseBytes: 10_000 });
}

/** Serves one operation, `Op`. Its address is on another origin, as that of a service behind a proxy is. */
function serveWsdl(input: Record<string, string>, output: Record<string, string>, types = '', version?: '1.2') {
  const schema = buildElement('Op', input) + buildElement('OpResponse', output) + buildElement('SoldOut', {}) + types;
  const body = buildWsdl({ schema, operations: { Op: 'SoldOut' }, address: `${otherService.url}/calls`, version });
  service.on('/wsdl', { body });
}

async function callOperation(
  parameters: any,
  reply: Reply | (() => void),
  { connector = openSource(), ...declared }: any = {},
) {
  service.on('/calls', reply);
  const procedureSchema = await connector.describeTable('op', declared.kind ?? 'SpWrite', declared);
  // The JSON round trip mimics storage in the catalog.
  const procedure = JSON.parse(JSON.stringify(procedureSchema));
  return connector.writer.write({ kind: 'call', procedure, parameters }, ATTEMPT_CONTEXT);
}

const getLastSoapBody = () => /<soap:Body>(.*)<\/soap:Body>/s.exec(service.calls.at(-1)!.body)![1];
const getColumnTypes = async (tableOverrides = {}) =>
  Object.fromEntries(
    (await openSource().describeTable('Op', 'SpRead', tableOverrides))!.columns.map(({ name, type }) => [name, type]),
  );

beforeAll(async () => {
  [service, otherService] = await Promise.all([startService(), startService()]);
});
beforeEach(() => [service, otherService].forEach((server) => server.reset()));
afterAll(() => Promise.all([service.close(), otherService.close()]));

it.each([
  ['ISO-8859-1', 'text/xml; charset=ISO-8859-1', (xml: string) => Buffer.from(xml, 'latin1')],
  ['UTF-16 with a byte-order mark', 'text/xml', (xml: string) => Buffer.from(`\ufeff${xml}`, 'utf16le').swap16()],
])('reads a gzipped response in %s', async (_encoding, contentType, encodeXml) => {
  serveWsdl({}, { city: 'xs:string' });
  const bytes = gzipSync(encodeXml(buildOperationReply('Op', '<city>Köln</city>').body));
  const sendResponse: any = (_call, response) =>
    void response.writeHead(200, { 'content-type': contentType, 'content-encoding': 'gzip' }).end(bytes);

  expect(await callOperation({}, sendResponse)).toMatchObject({ output: { out: { city: 'Köln' } } });
});

it('masks secrets in the query strings of its URLs', () => {
  const options = { endpoint: `${service.url}/calls?key=planted` };

  expect(openSource({ options }, `${service.url}/erp?wsdl&key=planted&sig=planted=`).publicConfig).toEqual({
    connectionStringTemplate: `${service.url}/erp?wsdl&key=********&sig=********`,
    options: { endpoint: '********' },
  });
});

describe('a request', () => {
  const types = `${buildComplexType('Ints', { int: `xs:int ${UNBOUNDED_ATTRIBUTES}` })}
    <xs:complexType name="Money"><xs:simpleContent><xs:extension base="xs:decimal">
      <xs:attribute name="currency" type="xs:string" use="required"/></xs:extension></xs:simpleContent></xs:complexType>`;
  beforeEach(() => {
    const toOptional = (type: string) => `${type} minOccurs="0"`;
    const input = { id: 'xs:long', note: 'xs:string minOccurs="0" nillable="true"', price: toOptional('t:Money') };
    serveWsdl(
      {
        ...input,
        sizes: toOptional('t:Ints'),
        tag: `xs:string ${UNBOUNDED_ATTRIBUTES}`,
        key: toOptional('xs:hexBinary'),
      },
      {},
      types,
    );
  });

  it("follows the schema's element order, keeps every digit, and escapes text", async () => {
    const parameters = {
      key: '/wA=',
      tag: ['<![CDATA[</n0:tag>]]>', ' a&b\r\n'],
      sizes: [1, '2'],
      price: { value: 1.5e-7, CURRENCY: '"€' },
      note: null,
      id: new ExactNumber('9007199254740993'),
    };

    await callOperation(parameters, buildOperationReply('Op', ''));

    expect(getLastSoapBody()).toBe(
      '<n0:Op><n0:id>9007199254740993</n0:id><n0:note n1:nil="true"></n0:note>' +
        '<n0:price currency="&#34;€">0.00000015</n0:price><n0:sizes><n0:int>1</n0:int><n0:int>2</n0:int></n0:sizes>' +
        '<n0:tag>&#60;![CDATA[&#60;/n0:tag&#62;]]&#62;</n0:tag><n0:tag> a&#38;b&#13;&#10;</n0:tag><n0:key>ff00</n0:key></n0:Op>',
    );
    expect(service.calls.at(-1)!.headers).toMatchObject({
      soapaction: '"urn:test/Op"',
      'idempotency-key': 'a-saga.3',
      traceparent: 'a-trace',
    });
    expect(otherService.calls).toEqual([]);
  });

  it.each([
    [{ id: 1.5 }, '"id" must be a value of the XML type long'],
    [{ id: null }, '"id" needs a value'],
    [{ id: 1, note: 'a\0b' }, '"note" must be a value'],
    [{ id: 1, note: { $xml: '<x/>' } }, '"note" must be a value'],
    [{ id: 1, price: { value: 1 } }, '"price.currency" needs a value'],
    [{ id: 1, price: { value: 1, currency: 'a', '<x>': 1 } }, '"price.<x>" is not in the WSDL'],
  ])('is not sent with %j', async (parameters, message) => {
    expect(await callOperation(parameters, {})).toEqual({ kind: 'failed', message: expect.stringContaining(message) });
    expect(service.listCalls('/calls')).toEqual([]);
  });

  it('uses WS-Security instead of Basic authentication, and masks the password in a fault', async () => {
    const connector = openSource({ username: 'ann', password: 'a<planted>', options: { wsSecurity: true } });

    const outcome = await callOperation({ id: 1 }, buildFaultReply('s:Client', 'Not a&lt;planted&#x3e;'), {
      connector,
    });

    expect(service.calls[1]!.body).toMatch(/<wsse:Username>ann<.*PasswordText">a&#60;planted&#62;</);
    expect(service.calls.map(({ headers }) => headers.authorization)).toEqual([undefined, undefined]);
    expect(outcome.message).toBe('Op returned the fault Client: Not ********');
  });
});

describe('a response', () => {
  const types = `${buildComplexType('Base', { id: 'xs:long' })}${buildComplexType('Items', { item: `t:Item ${UNBOUNDED_ATTRIBUTES}` })}
    <xs:simpleType name="Price"><xs:restriction base="xs:decimal"><xs:fractionDigits value="2"/></xs:restriction></xs:simpleType>
    <xs:complexType name="Item"><xs:complexContent><xs:extension base="t:Base">
      ${buildSequence({ zip: 'xs:string', price: 't:Price', day: 'xs:date', parts: 't:Items' })}
      <xs:attribute name="isNew" type="xs:boolean"/></xs:extension></xs:complexContent></xs:complexType>`;
  const items = `<item isNew="1"><id> +09007199254740993 </id><zip> 012<![CDATA[<&]]></zip>
      <price>12345678901234567890.10</price><day>2024-02-29+01:00</day><parts/></item>
    <item><id>2</id><zip/><price xsi:nil="true"/><extra>007</extra></item>`;

  it('has its rows extracted from wrapper elements, with every digit and space preserved', async () => {
    serveWsdl({}, { result: 't:Items' }, types);

    const { output } = await callOperation({}, buildOperationReply('Op', `<result>${items}</result>`));

    expect(await getColumnTypes()).toEqual({
      id: 'long',
      zip: 'string',
      price: 'decimal',
      day: 'Date',
      parts: 'Json',
      isNew: 'bool',
    });
    expect(stringifyJson(output.rows)).toBe(
      '[{"id":9007199254740993,"zip":" 012<&","price":12345678901234567890.10,"day":"2024-02-29","parts":{"item":[]},"isNew":true},' +
        '{"id":2,"zip":"","price":null,"day":null,"parts":null,"isNew":null,"extra":"007"}]',
    );
    expect((await callOperation({}, buildOperationReply('Op', ''))).output).toEqual({
      rowCount: 0,
      rows: [],
      out: { result: null },
    });
  });

  it('with fields beside a list is one row, unless rowsPath or the declared columns select the list', async () => {
    serveWsdl({}, { total: 'xs:int', items: 't:Items' }, types);
    const reply = buildOperationReply('Op', `<total>2</total><items>${items}</items>`);
    const countRows = async (tableOverrides: object) =>
      (await callOperation({}, reply, tableOverrides)).output.rowCount;

    expect(await getColumnTypes()).toEqual({ total: 'int', items: 'Json' });
    expect(await countRows({})).toBe(1);
    expect(await countRows({ options: { rowsPath: 'items.item' } })).toBe(2);
    expect(await countRows({ columns: [{ name: 'ZIP', type: 'string' }] })).toBe(2);
    await expect(getColumnTypes({ options: { rowsPath: 'items.itme' } })).rejects.toThrow('has no field "itme"');
    await expect(getColumnTypes({ columns: [{ name: 'totl', type: 'int' }] })).rejects.toThrow('has no field "totl"');
  });

  it('with an xs:any schema is read as text at rowsPath', async () => {
    const wildcardSequence = '<xs:sequence><xs:element ref="xs:schema"/><xs:any/></xs:sequence>';
    serveWsdl({}, { result: 't:Set' }, `<xs:complexType name="Set">${wildcardSequence}</xs:complexType>`);
    const declaredFields = { options: { rowsPath: 'result.set.row' }, columns: [{ name: 'id', type: 'int' }] };

    const { output } = await callOperation(
      {},
      buildOperationReply('Op', '<result><set><row><id>1</id></row></set></result>'),
      declaredFields,
    );

    expect(output.rows).toEqual([{ id: '1' }]);
  });

  it('with a list of scalars has one row per value', async () => {
    serveWsdl({}, { code: `xs:string ${UNBOUNDED_ATTRIBUTES}` });

    expect((await callOperation({}, buildOperationReply('Op', '<code>01</code>'))).output.rows).toEqual([
      { code: '01' },
    ]);
  });

  const entityReply = { ...buildOperationReply('Op', '&e;') };
  entityReply.body = `<!DOCTYPE a [<!ENTITY e SYSTEM "/entity">]>${entityReply.body as string}`;

  it.each<[string, Reply | (() => void), object]>([
    ['a fault of the client', buildFaultReply('s:Client.Data', 'No.'), { kind: 'failed', hasResponse: true }],
    [
      'a declared fault',
      buildFaultReply('s:Server', 'None left', '<SoldOut xmlns="urn:test"><sku>A</sku></SoldOut>'),
      {
        kind: 'failed',
        message: 'Op returned the fault Server/SoldOut: None left',
        output: { fault: { detail: { SoldOut: { sku: 'A' } } } },
      },
    ],
    ['a fault named in refusals', buildFaultReply('s:Declined', 'No.'), { kind: 'failed' }],
    ['a fault of the server', buildFaultReply('s:Server', 'Out of memory'), { kind: 'unknown', hasResponse: true }],
    ['a fault under 200', { ...buildFaultReply('s:Client', 'No.'), status: 200 }, { kind: 'failed' }],
    ['401', { status: 401, body: '<html>' }, { kind: 'failed', message: 'Op returned status 401.' }],
    ['429', { status: 429, headers: { 'retry-after': '2' } }, { kind: 'not_applied', retryAfterMs: 2000 }],
    ['502', { status: 502 }, { kind: 'unknown', hasResponse: false }],
    ['a page without an envelope', { body: '<html/>' }, { kind: 'unknown' }],
    ["another operation's response", buildOperationReply('Other', ''), { kind: 'unknown' }],
    ['an entity', entityReply, { kind: 'unknown', message: expect.stringContaining('document type is not allowed') }],
    [
      'over maxResponseBytes',
      buildOperationReply('Op', ' '.repeat(20_000)),
      { kind: 'applied', output: { truncated: true } },
    ],
    ['a lost connection', () => service.server.closeAllConnections(), { kind: 'unknown' }],
  ])('that is %s maps to the expected outcome', async (_, reply, outcome) => {
    serveWsdl({}, {});

    expect(
      await callOperation({}, reply, { connector: openSource({ options: { refusals: ['Declined'] } }) }),
    ).toMatchObject(outcome);
  });

  it('of 502 to a read is not_applied instead of unknown', async () => {
    serveWsdl({}, {});

    expect(await callOperation({}, { status: 502 }, { kind: 'SpRead' })).toMatchObject({ kind: 'not_applied' });
  });

  it('of SOAP 1.2 names its subcodes', async () => {
    serveWsdl({}, {}, '', '1.2');
    const fault = `<s:Fault><s:Code><s:Value>s:Sender</s:Value><s:Subcode><s:Value>s:BadSku</s:Value></s:Subcode></s:Code>
      <s:Reason><s:Text xml:lang="en">No such item</s:Text></s:Reason></s:Fault>`;

    const outcome = await callOperation({}, buildEnvelopeReply(fault, 400, 'http://www.w3.org/2003/05/soap-envelope'));

    expect(outcome).toMatchObject({
      kind: 'failed',
      message: 'Op returned the fault Sender/BadSku: No such item',
    });
    expect(service.calls[1]!.headers['content-type']).toBe('application/soap+xml; charset=utf-8; action="urn:test/Op"');
    expect(service.calls[1]!.body).toContain('xmlns:soap="http://www.w3.org/2003/05/soap-envelope"');
  });
});

describe('a WSDL', () => {
  const buildSchemaReply = (content: string, attributes = '') => ({
    body: `<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema" ${attributes}>${content}</xs:schema>`,
  });
  const buildRpcWsdlReply = (bodyUse: string) => ({
    body: `<definitions xmlns="http://schemas.xmlsoap.org/wsdl/" xmlns:soap="http://schemas.xmlsoap.org/wsdl/soap/"
        xmlns:xs="http://www.w3.org/2001/XMLSchema" xmlns:t="urn:t" targetNamespace="urn:t">
      <types><xs:schema targetNamespace="urn:t"><xs:element name="Tenant" type="xs:string"/></xs:schema></types>
      <message name="In"><part name="a" type="xs:int"/><part name="tenant" element="t:Tenant"/></message>
      <message name="Out"><part name="return" type="xs:double"/></message>
      <portType name="P"><operation name="Op"><input message="t:In"/><output message="t:Out"/></operation></portType>
      <binding name="B" type="t:P"><soap:binding style="rpc"/><operation name="Op">
        <input><soap:body use="${bodyUse}" namespace="urn:rpc"/><soap:header message="t:In" part="tenant"/></input>
        <output><soap:body use="${bodyUse}" namespace="urn:rpc"/></output></operation></binding>
      <service name="S"><port name="P" binding="t:B"><soap:address location="REPLACE_ME"/></port></service></definitions>`,
  });

  it('may be in the rpc style, with a header, at the address that it is served from', async () => {
    service.on('/calls', buildRpcWsdlReply('literal'));
    const connector = openSource({}, `${service.url}/calls`);
    const procedure = (await connector.describeTable('Op', 'SpWrite'))!;
    service.on('/calls', buildEnvelopeReply('<r:OpResponse xmlns:r="urn:rpc"><return>1E3</return></r:OpResponse>'));

    const outcome = await connector.writer.write(
      { kind: 'call', procedure, parameters: { a: 1, Tenant: 'x' } },
      ATTEMPT_CONTEXT,
    );

    expect(service.calls.map(({ url }) => url)).toEqual(['/calls?wsdl', '/calls']);
    expect(service.calls[1]!.body).toContain(
      'xmlns:n0="urn:t" xmlns:n1="urn:rpc"><soap:Header><n0:Tenant>x</n0:Tenant></soap:Header><soap:Body><n1:Op><a>1</a></n1:Op>',
    );
    expect(outcome).toMatchObject({ output: { rows: [{ return: 1000 }] } });
  });

  it('has its imports fetched, with credentials only from its own origin', async () => {
    const imports = `<xs:include schemaLocation="own.xsd"/><xs:import schemaLocation="${otherService.url}/far.xsd"/>`;
    serveWsdl({}, { row: 't:Row' }, imports);
    const row = `<xs:complexType name="Row"><xs:sequence><xs:element ref="f:far"/></xs:sequence></xs:complexType>`;
    service.on('/own.xsd', buildSchemaReply(`<xs:include schemaLocation="own.xsd"/>${row}`, 'xmlns:f="urn:far"'));
    otherService.on(
      '/far.xsd',
      buildSchemaReply('<xs:element name="far" type="xs:int"/>', 'targetNamespace="urn:far"'),
    );

    const { columns } = (await openSource({ password: 'a-token' }).describeTable('Op', 'SpRead'))!;

    expect(columns).toMatchObject([{ name: 'far', type: 'int' }]);
    expect([...service.calls, ...otherService.calls].map(({ headers }) => headers.authorization)).toEqual([
      'Bearer a-token',
      'Bearer a-token',
      undefined,
    ]);
  });

  it.each<[() => void, string]>([
    [() => service.on('/wsdl', buildRpcWsdlReply('encoded')), 'uses SOAP encoding'],
    [() => service.on('/wsdl', { body: '<html/>' }), 'is not a WSDL 1.1 document'],
    [() => service.on('/wsdl', { status: 404 }), 'the server returned status 404'],
    [() => serveWsdl({}, {}, '<xs:import schemaLocation="file:///types.xsd"/>'), 'not an http:// or https:// URL'],
    [() => serveWsdl({ a: 't:Missing' }, {}), 'the type {urn:test}Missing, and does not declare it'],
    [
      () => serveWsdl({ a: 't:A' }, {}, '<xs:simpleType name="A"><xs:restriction base="t:A"/></xs:simpleType>'),
      'itself',
    ],
  ])('is rejected with the cause (%#)', async (setUpCase, message) => {
    setUpCase();

    await expect(openSource().describeTable('Op', 'SpRead')).rejects.toThrow(message);
  });
});
