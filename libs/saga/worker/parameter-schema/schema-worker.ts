import { parentPort } from 'node:worker_threads';
import { runSchemaTask } from './run-schema-task.ts';
import type { SchemaTask } from './schema-task.ts';

// The entry point of the thread that `ParameterSchemaService` starts.

parentPort!.on('message', (task: SchemaTask) => parentPort!.postMessage(runSchemaTask(task)));
