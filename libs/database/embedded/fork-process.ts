import { forkSiblingModule } from '#runtime/child-process';

/** Large enough for deeply nested SQL, and within the 8 MB stack that operating systems give a main thread. */
const STACK_SIZE_KB = 7_000;

export function forkDatabaseProcess(
  name: 'server-process' | 'initdb-process',
  ...args: string[]
): ReturnType<typeof forkSiblingModule> {
  return forkSiblingModule(import.meta.url, name, args, { flags: [`--stack-size=${STACK_SIZE_KB}`] });
}
