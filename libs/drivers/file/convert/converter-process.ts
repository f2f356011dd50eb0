import { getPriority, setPriority } from 'node:os';
import { type ErrorCode, FabricError, type ValidationIssue } from '#errors';
import { STEPS } from './steps.ts';
import { Workspace } from './workspace.ts';

/** A message to the converter child process, whose entry point is this module. */
export interface ConversionRequest {
  readonly step: keyof typeof STEPS;
  readonly outputDirectory: string;
  readonly inputs: readonly unknown[];
}

export type ConversionResponse =
  | { readonly result: unknown }
  | {
      readonly code: ErrorCode;
      readonly detail: string;
      readonly hint?: string;
      readonly issues: readonly ValidationIssue[];
    }
  | { readonly stack: string };

async function handleRequest({ step, outputDirectory, inputs }: ConversionRequest): Promise<ConversionResponse> {
  const runStep = STEPS[step] as (workspace: Workspace, ...inputs: readonly unknown[]) => Promise<unknown>;
  try {
    await using workspace = await Workspace.create(outputDirectory);
    return { result: await runStep(workspace, ...inputs) };
  } catch (error) {
    if (!(error instanceof FabricError)) return { stack: (error as Error).stack ?? String(error) };
    return { code: error.code, detail: error.message, hint: error.hint, issues: error.issues };
  }
}

// Lowers the priority below that of sagas and queries. Under load, a conversion still gets about a quarter of a core.
setPriority(Math.max(getPriority(), 5));
process.on(
  'message',
  (request: ConversionRequest) => void handleRequest(request).then((response) => process.send!(response)),
);
// An ordinary exit would wait for DuckDB's running statement.
process.on('disconnect', () => process.kill(process.pid, 'SIGKILL'));
