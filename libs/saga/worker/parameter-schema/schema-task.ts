import type { ValidationIssue } from '#errors';

/** A message to the schema worker thread. Values travel as JSON text, which keeps exact numbers. */
export interface SchemaTask {
  readonly schemaText: string;
  /** Without it, the task checks the schema itself. */
  readonly parametersText?: string;
  readonly unresolvedPointers?: readonly string[];
}

export interface SchemaTaskResult {
  /** Their pointers are relative to the parameters, or to the schema if the task has no parameters. */
  readonly issues: readonly ValidationIssue[];
  /** The parameters with their defaults, if any default was added. */
  readonly parametersText?: string;
}
