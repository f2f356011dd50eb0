import type { AttemptContext, AttemptOutcome, Command, Guarantee, UndoRequest, Writer } from '#connector';
import { FabricError } from '#errors';
import type { JsonObject } from '#json';
import { toHttpFailure } from '#http/client';
import { MAX_OUTPUT_ROWS } from '../base/limits.ts';
import { decodeDefinition } from './definition-format.ts';
import type { Definition } from './operation.ts';
import { extractRows } from './rows.ts';
import type { CallResult, SoapClient } from './soap-client.ts';

const UNSUPPORTED_STEP_MESSAGE = 'A SOAP source takes only "execute" steps.';

/** Calls operations for `execute` steps. A service stores no receipts, so an in-doubt call cannot be resolved. */
export class SoapWriter implements Writer {
  constructor(
    private readonly client: SoapClient,
    readonly guarantee: Guarantee,
    private readonly maxResponseBytes: number,
  ) {}

  listSqlParameters(): readonly string[] {
    return [];
  }

  validateSql(): string {
    return UNSUPPORTED_STEP_MESSAGE;
  }

  async prepare(): Promise<void> {}

  write(command: Command, attempt: AttemptContext): Promise<AttemptOutcome> {
    return this.callOperation(command, attempt, false);
  }

  async resolveInDoubtWrite(): Promise<AttemptOutcome> {
    return { kind: 'unknown', message: 'A SOAP service cannot report whether an earlier call took effect.' };
  }

  undo({ command }: UndoRequest, attempt: AttemptContext): Promise<AttemptOutcome> {
    return this.callOperation(command, attempt, true);
  }

  private async callOperation(
    command: Command | undefined,
    attempt: AttemptContext,
    isUndo: boolean,
  ): Promise<AttemptOutcome> {
    if (command?.kind !== 'call') return { kind: 'failed', message: UNSUPPORTED_STEP_MESSAGE };
    const operation = decodeDefinition(command.procedure.definition);
    let sendCall;
    try {
      sendCall = this.client.prepareCall(operation, command.parameters);
    } catch (error) {
      if (!(error instanceof FabricError)) throw error;
      return { kind: 'failed', message: `${operation.name} was not sent. ${error.message}` };
    }
    const forwardKey = `${attempt.saga}.${attempt.step}`;
    const result = await sendCall({
      headers: isUndo
        ? { ...attempt.trace, 'idempotency-key': `${forwardKey}.undo`, 'kiwi-compensates': forwardKey }
        : { ...attempt.trace, 'idempotency-key': forwardKey },
      timeoutMs: attempt.timeoutMs,
      maxResponseBytes: this.maxResponseBytes,
    });
    const outcome = toOutcome(result, operation, isUndo);
    // A read has no side effect, so it is never in doubt.
    if (outcome.kind !== 'unknown' || !operation.isRead) return outcome;
    return { kind: 'not_applied', message: outcome.message, transient: outcome.transient };
  }
}

function toOutcome(result: CallResult, { name, rowsPath, output }: Definition, isUndo: boolean): AttemptOutcome {
  switch (result.kind) {
    case 'output':
      return { kind: 'applied', output: buildStepOutput(output ? extractRows(result.output, rowsPath) : [], result) };
    case 'fault': {
      const { message, fault } = result;
      if (!fault.isRejection) return { kind: 'unknown', message, hasResponse: true, transient: 'busy' };
      // A rejected compensation is retried, because the cause may be fixed in the meantime.
      if (isUndo) return { kind: 'not_applied', message };
      const details = { names: [...fault.names], reason: fault.reason, detail: fault.detail };
      return { kind: 'failed', message, hasResponse: true, output: { fault: details } };
    }
    case 'incomplete':
      return { kind: 'applied', output: { rows: [], truncated: true } };
    case 'unreadable':
      // The response may come from a proxy, such as a login page, instead of from the service.
      return { kind: 'unknown', message: result.message };
    case 'httpFailure':
      return toHttpFailure(result.httpResult, { label: () => name, isUndo });
  }
}

function buildStepOutput(
  rows: JsonObject[],
  { output, isMasked }: Extract<CallResult, { kind: 'output' }>,
): JsonObject {
  return {
    rowCount: rows.length,
    rows: rows.slice(0, MAX_OUTPUT_ROWS),
    out: output,
    ...(rows.length > MAX_OUTPUT_ROWS && { truncated: true }),
    ...(isMasked && { masked: true }),
  };
}
