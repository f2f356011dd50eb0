import { type HttpService, isMaskable, MASK } from '#connector';
import { FabricError, getErrorMessage } from '#errors';
import type { JsonObject } from '#json';
import { type HttpRequest, type HttpResult, sendRequest } from '#http/client';
import type { Login } from '../rest/credentials.ts';
import { isLongSecret } from '../rest/service.ts';
import type { Operation } from './operation.ts';
import { buildEnvelope, buildHttpHeaders } from './request.ts';
import { findEnvelopeBody, parseFault, parseOutput, type SoapFault } from './response.ts';
import { decodeXml, findChild, parseXml, type XmlElement } from './xml.ts';

const DOCUMENT_TIMEOUT_MS = 15_000;
const MAX_DOCUMENT_BYTES = 32 * 1024 * 1024;
const MAX_REASON_LENGTH = 500;

export interface SoapTarget {
  readonly sourceName: string;
  readonly service: HttpService;
  /** Overrides each operation's `path`. */
  readonly path?: string;
  /** The credentials for the WS-Security header. */
  readonly login?: Login;
  readonly rejectionNames: readonly string[];
}

export interface CallOptions extends Pick<HttpRequest, 'timeoutMs' | 'maxResponseBytes' | 'signal'> {
  readonly headers?: Readonly<Record<string, string>>;
  readonly isForQuery?: boolean;
}

export type CallResult =
  | { readonly kind: 'output'; readonly output: JsonObject; readonly isMasked: boolean }
  | { readonly kind: 'fault'; readonly fault: SoapFault; readonly message: string }
  /** A 2xx response whose body was too large or incomplete. */
  | { readonly kind: 'incomplete' }
  | { readonly kind: 'unreadable'; readonly message: string }
  /** No response, or a non-2xx response without a SOAP fault. */
  | { readonly kind: 'httpFailure'; readonly httpResult: HttpResult };

/** The client of one SOAP service. Credentials are sent only to the service's origin. */
export class SoapClient {
  constructor(private readonly target: SoapTarget) {}

  /** Fetches and parses a WSDL or an XML schema. */
  async fetchDocument(url: URL): Promise<XmlElement> {
    const { sourceName, service } = this.target;
    const sameOriginService = url.origin === service.origin ? service : undefined;
    const httpResult = await sendRequest({
      origin: url.origin,
      path: url.pathname + url.search,
      method: 'GET',
      headers: { ...sameOriginService?.headers },
      tokens: sameOriginService?.tokens,
      throttle: sameOriginService?.throttle,
      timeoutMs: DOCUMENT_TIMEOUT_MS,
      maxResponseBytes: MAX_DOCUMENT_BYTES,
    });
    try {
      if (httpResult.kind !== 'response') throw new Error(`${httpResult.reason}.`);
      if (httpResult.status !== 200) throw new Error(`the server returned status ${httpResult.status}.`);
      if (!httpResult.body) throw new Error(`the body is incomplete or over ${MAX_DOCUMENT_BYTES} bytes.`);
      return await parseXml(decodeXml(httpResult.body, httpResult.headers['content-type']));
    } catch (error) {
      const detail = `The WSDL of source "${sourceName}" cannot be read at ${url.origin}${url.pathname}: ${getErrorMessage(error)}`;
      throw new FabricError('SOURCE_UNAVAILABLE', detail);
    }
  }

  /** Throws if `parameters` do not fit `operation`. The returned function sends the call, and never rejects. */
  prepareCall(operation: Operation, parameters: JsonObject): (options: CallOptions) => Promise<CallResult> {
    const { service, login, path = operation.path } = this.target;
    const body = buildEnvelope(operation, parameters, login);
    return async ({ headers, isForQuery, ...limits }) => {
      const httpResult = await sendRequest({
        ...limits,
        origin: service.origin,
        path,
        method: 'POST',
        headers: { ...headers, ...service.headers, ...buildHttpHeaders(operation) },
        tokens: service.tokens,
        throttle: service.throttle,
        body,
      });
      if (httpResult.kind !== 'response') return { kind: 'httpFailure', httpResult };
      const callResult = await this.parseResponse(httpResult, operation, isForQuery).catch(
        (error: unknown): CallResult => ({
          kind: 'unreadable',
          message: `${operation.name} returned a response that cannot be read: ${getErrorMessage(error)}`,
        }),
      );
      return httpResult.status < 300 || callResult.kind === 'fault' ? callResult : { kind: 'httpFailure', httpResult };
    };
  }

  private async parseResponse(
    { headers, body: bytes }: Extract<HttpResult, { kind: 'response' }>,
    operation: Operation,
    isForQuery?: boolean,
  ): Promise<CallResult> {
    if (!bytes) return { kind: 'incomplete' };
    if (bytes.length === 0 && !operation.output) return { kind: 'output', output: {}, isMasked: false };
    const contentType = headers['content-type'] ?? '';
    if (/^multipart/i.test(contentType)) throw new Error('attachments are not supported.');
    const body = findEnvelopeBody(await parseXml(decodeXml(bytes, contentType)));
    if (!body) throw new Error('it is not a SOAP envelope.');

    const { service, login, rejectionNames } = this.target;
    // Row data could legitimately contain a short secret. A step's output and a fault are masked as for a `restcall`
    // step.
    const isRowData = isForQuery && !findChild(body, 'Fault');
    const secrets = [...service.secrets, login?.password ?? ''].filter(isRowData ? isLongSecret : isMaskable);
    const isMasked = secrets.length > 0 && maskSecrets(body, secrets);
    const fault = parseFault(body, [...operation.faults, ...rejectionNames]);
    if (fault) {
      const summary = `${fault.names.join('/')}: ${fault.reason}`.slice(0, MAX_REASON_LENGTH);
      return { kind: 'fault', fault, message: `${operation.name} returned the fault ${summary}` };
    }
    const output = parseOutput(body, operation);
    if (!output) throw new Error('its body is not the one that the WSDL describes.');
    return { kind: 'output', output, isMasked };
  }
}

/**
 * Masks `secrets` after parsing, because XML can encode the same text in many ways. Returns whether anything was
 * masked.
 */
function maskSecrets(element: XmlElement, secrets: readonly string[]): boolean {
  let isMasked = false;
  const maskText = (text: string): string => {
    const maskedText = secrets.reduce((partialText, secret) => partialText.replaceAll(secret, MASK), text);
    isMasked ||= maskedText !== text;
    return maskedText;
  };
  element.text = maskText(element.text);
  for (const name of Object.keys(element.attributes)) element.attributes[name] = maskText(element.attributes[name]!);
  return element.children.reduce((hasMasked, child) => maskSecrets(child, secrets) || hasMasked, isMasked);
}
