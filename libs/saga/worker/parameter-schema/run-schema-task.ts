import { createContext, Script } from 'node:vm';
import { LRUCache } from 'lru-cache';
import { FabricError } from '#errors';
import { type JsonObject, parseJson, stringifyJson } from '#json';
import { CompiledSchema } from './compiled-schema.ts';
import type { SchemaTask, SchemaTaskResult } from './schema-task.ts';

const TIMEOUT_MS = 2000;

const schemasByText = new LRUCache<string, CompiledSchema>({
  max: 1000,
  maxSize: 4 * 1024 * 1024,
  sizeCalculation: (_schema, text) => text.length,
  memoMethod: (text) => new CompiledSchema(parseJson(text) as JsonObject),
});

// The timeout of a script interrupts any synchronous code that it calls, including a backtracking pattern.
const timedScript = new Script('operation()');
const timedContext = createContext();

/** Blocks the thread for at most `timeoutMs`. */
export function runSchemaTask(task: SchemaTask, timeoutMs = TIMEOUT_MS): SchemaTaskResult {
  timedContext.operation = () => applySchema(task);
  try {
    return timedScript.runInContext(timedContext, { timeout: timeoutMs }) as SchemaTaskResult;
  } catch (error) {
    if (error instanceof FabricError) return { issues: error.issues };
    const { code, name } = error as NodeJS.ErrnoException;
    if (code === 'ERR_SCRIPT_EXECUTION_TIMEOUT') {
      const detail = `Validation against parameterSchema took longer than ${timeoutMs} ms.`;
      const hint =
        'Send smaller parameters, or simplify the schema. A "pattern" with nested repetition is a common cause.';
      return { issues: [{ code: 'LIMIT_EXCEEDED', pointer: '', detail, hint }] };
    }
    if (name !== 'RangeError') throw error;
    const detail = 'Validation against parameterSchema exceeded the call stack.';
    return { issues: [{ code: 'LIMIT_EXCEEDED', pointer: '', detail, hint: 'Remove the cycle of "$ref"s.' }] };
  } finally {
    timedContext.operation = undefined;
  }
}

function applySchema({ schemaText, parametersText, unresolvedPointers }: SchemaTask): SchemaTaskResult {
  const schema = schemasByText.memo(schemaText);
  if (parametersText === undefined) {
    schema.assertValidDefaults();
    return { issues: [] };
  }
  const parameters = parseJson(parametersText) as JsonObject;
  const issues = schema.applyTo(parameters, unresolvedPointers);
  const resultText = stringifyJson(parameters);
  return resultText === parametersText ? { issues } : { issues, parametersText: resultText };
}
