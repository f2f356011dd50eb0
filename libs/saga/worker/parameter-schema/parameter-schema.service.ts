import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { Injectable, type OnApplicationShutdown } from '@nestjs/common';
import pLimit from 'p-limit';
import { appendPointer, type ValidationIssue } from '#errors';
import { estimateJsonLength, isJsonObject, type Json, type JsonObject, parseJson, stringifyJson } from '#json';
import { Settings } from '#runtime';
import {
  createRuntimeResolver,
  type ParameterCheck,
  type ReplayedSaga,
  resolveChildParameters,
  type SubsagaStep,
  UNRESOLVED,
} from '../../core/index.ts';
import type { SchemaTask, SchemaTaskResult } from './schema-task.ts';

const MAX_SCHEMA_LENGTH = 256 * 1024;

export interface AppliedSchema {
  /** The same object as the input, unless a default was added. */
  readonly parameters?: JsonObject;
  readonly issues: ValidationIssue[];
}

/**
 * Validates parameters against a definition's `parameterSchema`. A pattern or a recursive schema can take exponential
 * time, so the work runs in a worker thread, which the first schema starts.
 */
@Injectable()
export class ParameterSchemaService implements OnApplicationShutdown {
  private readonly runExclusive = pLimit(1);
  private worker?: Worker;

  constructor(private readonly settings: Settings) {}

  async onApplicationShutdown(): Promise<void> {
    await this.worker?.terminate();
  }

  /** Lists the issues of `schema` itself, which is at `pointer` in the request. */
  async listSchemaIssues(schema: JsonObject, pointer: string): Promise<ValidationIssue[]> {
    const schemaText = stringifyJson(schema);
    if (schemaText.length <= MAX_SCHEMA_LENGTH) return prefixPointers(await this.runTask({ schemaText }), pointer);
    const detail = `parameterSchema has ${schemaText.length} characters, and the limit is ${MAX_SCHEMA_LENGTH}.`;
    return [{ code: 'LIMIT_EXCEEDED', pointer, detail }];
  }

  /** Validates `parameters`, which is at `pointer` in the request, and adds the defaults of `schema`. */
  async applySchema(schema: JsonObject, parameters: JsonObject | undefined, pointer: string): Promise<AppliedSchema> {
    const result = await this.runTask({
      schemaText: stringifyJson(schema),
      parametersText: stringifyJson(parameters ?? {}),
    });
    const { parametersText } = result;
    return {
      parameters: parametersText === undefined ? parameters : (parseJson(parametersText) as JsonObject),
      issues: prefixPointers(result, pointer),
    };
  }

  /** Lists the issues of a subsaga's `parameters`, which is at `pointer`. An `UNRESOLVED` value causes none. */
  async listChildParameterIssues(
    schema: JsonObject,
    parameters: JsonObject,
    pointer: string,
  ): Promise<ValidationIssue[]> {
    const { maxBodyBytes } = this.settings;
    // References can repeat a value, and the event loop serializes every copy.
    if (estimateJsonLength(parameters) > maxBodyBytes) {
      const detail = `The parameters of a definition that has a parameterSchema exceed ${maxBodyBytes} bytes.`;
      return [{ code: 'LIMIT_EXCEEDED', pointer, detail, hint: 'The setting KIWI_MAX_BODY_BYTES raises the limit.' }];
    }
    const unresolvedPointers: string[] = [];
    const parametersText = stringifyJson(replaceUnresolved(parameters, [], unresolvedPointers));
    const result = await this.runTask({ schemaText: stringifyJson(schema), parametersText, unresolvedPointers });
    return prefixPointers(result, pointer);
  }

  /** Resolves the parameters of the subsaga at `stepIndex` as of `now`, and validates them. */
  async checkChildParameters({ saga, state }: ReplayedSaga, stepIndex: number, now: number): Promise<ParameterCheck> {
    const resolver = createRuntimeResolver(saga, state, stepIndex, { now });
    const parameters = resolveChildParameters(resolver);
    if (resolver.issues.length === 0) {
      const schema = (resolver.step as SubsagaStep).resolvedDefinition!.parameterSchema!;
      const [issue] = await this.listChildParameterIssues(schema, parameters!, '/parameters');
      if (issue) resolver.addIssue(issue.code, issue.pointer, issue.detail);
    }
    return { checkedAt: now, error: resolver.formatFirstIssue() };
  }

  private runTask(task: SchemaTask): Promise<SchemaTaskResult> {
    return this.runExclusive(async () => {
      const worker = (this.worker ??= this.startWorker());
      worker.postMessage(task);
      // Rejects if the thread fails.
      const [result] = await once(worker, 'message');
      return result as SchemaTaskResult;
    });
  }

  private startWorker(): Worker {
    const worker = new Worker(new URL('schema-worker.js', import.meta.url));
    return worker.on('error', () => (this.worker = undefined));
  }
}

function prefixPointers({ issues }: SchemaTaskResult, prefix: string): ValidationIssue[] {
  return issues.map((issue) => ({ ...issue, pointer: prefix + issue.pointer }));
}

/** Returns a copy of `value`, which is at `path`, with null for each `UNRESOLVED`. Adds their locations to `pointers`. */
function replaceUnresolved(value: Json, path: (string | number)[], pointers: string[]): Json {
  const replaceMember = (member: Json, key: string | number): Json => {
    if (typeof member !== 'object') return member;
    path.push(key);
    const replacement = replaceUnresolved(member, path, pointers);
    path.pop();
    return replacement;
  };
  if (value === UNRESOLVED) {
    pointers.push(path.reduce<string>(appendPointer, ''));
    return null;
  }
  if (Array.isArray(value)) return value.map(replaceMember);
  if (!isJsonObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, replaceMember(member, key)]));
}
