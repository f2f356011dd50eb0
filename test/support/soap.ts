import { type Reply } from './service.ts';

interface ServiceDescription {
  /** XSD declarations in the namespace `t`, including the elements `NAME` and `NAMEResponse` of each operation. */
  schema: string;
  /** Maps each operation's name to the element of its declared SOAP fault, if any. */
  operations: Record<string, string | undefined>;
  address: string;
  version?: '1.1' | '1.2';
}

/** Returns a document/literal WSDL in the form that most toolkits generate. */
export function buildWsdl({ schema, operations, address, version = '1.1' }: ServiceDescription) {
  const joinOperations = (formatOperation: (name: string, fault?: string) => string) =>
    Object.entries(operations)
      .map(([name, fault]) => formatOperation(name, fault))
      .join('');
  const formatMessage = (name: string, element = name) =>
    `<message name="${name}"><part name="parameters" element="t:${element}"/></message>`;
  return `<?xml version="1.0"?>
    <definitions xmlns="http://schemas.xmlsoap.org/wsdl/" xmlns:xs="http://www.w3.org/2001/XMLSchema" xmlns:t="urn:test"
      xmlns:soap="http://schemas.xmlsoap.org/wsdl/soap${version === '1.2' ? '12' : ''}/" targetNamespace="urn:test">
      <types><xs:schema targetNamespace="urn:test" elementFormDefault="qualified">${schema}</xs:schema></types>
      ${joinOperations((name, fault) => formatMessage(name) + formatMessage(`${name}Response`) + (fault ? formatMessage(`${name}Fault`, fault) : ''))}
      <portType name="Port">${joinOperations(
        (name, fault) => `<operation name="${name}"><input message="t:${name}"/><output message="t:${name}Response"/>
          ${fault ? `<fault name="fault" message="t:${name}Fault"/>` : ''}</operation>`,
      )}</portType>
      <binding name="Binding" type="t:Port"><soap:binding style="document"/>${joinOperations(
        (name) => `<operation name="${name}"><soap:operation soapAction="urn:test/${name}"/>
          <input><soap:body use="literal"/></input><output><soap:body use="literal"/></output></operation>`,
      )}</binding>
      <service name="Service"><port name="Port" binding="t:Binding"><soap:address location="${address}"/></port></service>
    </definitions>`;
}

/** Returns an `xs:sequence`. `fields` maps each element's name to its type, optionally followed by more attributes. */
export function buildSequence(fields: Record<string, string>) {
  const elements = Object.entries(fields).map(
    ([name, text]) => `<xs:element name="${name}" ${text.replace(/^\S+/, 'type="$&"')}/>`,
  );
  return `<xs:sequence>${elements.join('')}</xs:sequence>`;
}

export const buildComplexType = (name: string, fields: Record<string, string>) =>
  `<xs:complexType name="${name}">${buildSequence(fields)}</xs:complexType>`;

export const buildElement = (name: string, fields: Record<string, string>) =>
  `<xs:element name="${name}"><xs:complexType>${buildSequence(fields)}</xs:complexType></xs:element>`;

export function buildEnvelopeReply(
  body: string,
  status = 200,
  namespace = 'http://schemas.xmlsoap.org/soap/envelope/',
): Reply {
  return {
    status,
    headers: { 'content-type': 'text/xml; charset=utf-8' },
    body: `<s:Envelope xmlns:s="${namespace}" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"><s:Body>${body}</s:Body></s:Envelope>`,
  };
}

export const buildOperationReply = (operation: string, content: string) =>
  buildEnvelopeReply(`<${operation}Response xmlns="urn:test">${content}</${operation}Response>`);

export const buildFaultReply = (code: string, reason: string, detail = '') =>
  buildEnvelopeReply(
    `<s:Fault><faultcode>${code}</faultcode><faultstring>${reason}</faultstring><detail>${detail}</detail></s:Fault>`,
    500,
  );
