import type { FastifyReply } from 'fastify';
import { hasScope, type Principal } from '#auth';
import { type ErrorCode, FabricError, type ValidationIssue } from '#errors';
import { type JsonObject, stringifyJson } from '#json';
import { createDisconnectSignal } from '#http/server';
import type { VirtualTable } from './catalog-prompt.ts';

interface ProblemDetails {
  readonly code: ErrorCode;
  readonly detail: string;
  readonly hint?: string;
  readonly errors: ValidationIssue[];
}

/**
 * Validates drafts by calling the API's own routes with the caller's API key, so a draft passes only if the caller may
 * run it.
 */
export class DraftValidator {
  readonly caller: Principal;
  readonly disconnectSignal: AbortSignal;
  readonly maySendSql: boolean;
  readonly mayQuery: boolean;

  constructor(private readonly reply: FastifyReply) {
    this.caller = reply.request.principal!;
    this.disconnectSignal = createDisconnectSignal(reply);
    this.maySendSql = hasScope(this.caller, 'rawsql');
    this.mayQuery = hasScope(this.caller, 'query');
  }

  async listVirtualTables(): Promise<VirtualTable[]> {
    return (await this.callApi<{ virtualTables: VirtualTable[] }>('GET', '/api/virtual-tables')).virtualTables;
  }

  async explainQuery(query: JsonObject): Promise<void> {
    await this.callApi('POST', '/api/query/explain', query);
  }

  async planSaga(saga: JsonObject): Promise<void> {
    await this.callApi('POST', '/api/sagas/plan', saga);
  }

  private async callApi<ResponseBody>(method: 'GET' | 'POST', url: string, body?: JsonObject): Promise<ResponseBody> {
    const { server, headers, requestedTeam } = this.reply.request;
    const response = await server.inject({
      method,
      url,
      query: requestedTeam === undefined ? {} : { team: requestedTeam },
      headers: { authorization: headers.authorization, 'content-type': 'application/json' },
      payload: body && stringifyJson(body),
    });
    if (response.statusCode === 200) return response.json<ResponseBody>();
    const { code, detail, hint, errors } = response.json<ProblemDetails>();
    throw new FabricError(code, detail, { hint, issues: errors });
  }
}
