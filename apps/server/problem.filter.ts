import { STATUS_CODES } from 'node:http';
import {
  type ArgumentsHost,
  Catch,
  type ExceptionFilter,
  HttpException,
  ServiceUnavailableException,
} from '@nestjs/common';
import type { FastifyReply } from 'fastify';
import { RedactableError } from '#auth';
import { FabricError, getErrorMessage, HTTP_STATUS_BY_CODE } from '#errors';
import { createThrottledErrorLogger, isDiskFull, isOutage, type Logger, type Settings } from '#runtime';
import type { Metrics } from '#runtime/telemetry';
import { SqlError } from '#tsql';

const DEFAULT_HINTS_BY_STATUS: Record<number, string> = {
  400: 'Correct the request and send it again. /docs describes each route.',
  403: 'Nothing was done. /docs says what each route needs.',
  404: 'Check the name. A GET of the collection lists the existing names.',
  409: 'Nothing was changed. Read the current state, and try again once it allows this.',
  422: 'Correct what "detail" and "errors" name, and send it again. /docs describes each field.',
  502: 'POST /api/datasources/{name}/test checks a source.',
};

/** Responds to every error with RFC 9457 problem details. */
@Catch()
export class ProblemFilter implements ExceptionFilter {
  private readonly countError;
  private readonly logError;

  constructor(
    private readonly log: Logger,
    private readonly settings: Settings,
    metrics: Metrics,
  ) {
    this.countError = metrics.createEnumCounter(
      'kiwi_errors_total',
      'Requests that failed with an error',
      'code',
      Object.keys(HTTP_STATUS_BY_CODE),
    );
    this.logError = createThrottledErrorLogger('A request', log);
  }

  catch(error: unknown, host: ArgumentsHost): void {
    this.sendProblem(error, host.switchToHttp().getResponse<FastifyReply>());
  }

  sendProblem(error: unknown, reply: FastifyReply): void {
    // A failed health check keeps the response format of Terminus.
    if (error instanceof ServiceUnavailableException) return void reply.status(503).send(error.getResponse());
    const { status, code, message, hint = DEFAULT_HINTS_BY_STATUS[status], issues } = this.toFabricError(error);
    this.countError(code);
    if (status === 429 || status === 503) reply.header('retry-after', '1');
    // Fastify would close the connection, and a client that is still sending would get a broken pipe instead of the
    // response.
    if (status === 413) reply.removeHeader('connection');
    const problem = {
      type: 'about:blank',
      title: STATUS_CODES[status],
      status,
      code,
      detail: error instanceof RedactableError ? error.getDetailFor(reply.request.principal) : message,
      hint,
      errors: issues,
      ...(error instanceof SqlError && error.position),
    };
    void reply.status(status).type('application/problem+json').send(JSON.stringify(problem));
  }

  private toFabricError(error: unknown): FabricError {
    if (error instanceof FabricError) return error;
    const status = error instanceof HttpException ? error.getStatus() : (error as { statusCode?: number }).statusCode;
    if (status === 404)
      return new FabricError('NOT_FOUND', getErrorMessage(error), { hint: '/docs lists the routes.' });
    if (status === 413) {
      const detail = `The body is larger than the limit of ${this.settings.maxBodyBytes} bytes.`;
      return new FabricError('BODY_TOO_LARGE', detail, { hint: 'The setting KIWI_MAX_BODY_BYTES raises it.' });
    }
    if (status !== undefined && status < 500) return new FabricError('MALFORMED_REQUEST', getErrorMessage(error));
    if (isDiskFull(error) || isOutage(error)) {
      this.logError(error);
      return new FabricError('UNAVAILABLE', describeOutage(error as Error), {
        hint: 'Try again. Send a saga again under the same "sagaId", since it may have been stored.',
      });
    }
    this.log.error({ err: error }, 'A request failed with an internal error');
    return new FabricError('INTERNAL', 'Kiwi Fabric had an internal error.', {
      hint: "The server's log has the cause.",
    });
  }
}

function describeOutage(error: Error): string {
  if (isDiskFull(error)) return "Kiwi Fabric's disk is full.";
  // File system errors have the same codes as socket errors, but only they have a `path`.
  return 'path' in error
    ? "Kiwi Fabric cannot use one of its own files. The server's log names it."
    : "Kiwi Fabric's own database is not available.";
}
