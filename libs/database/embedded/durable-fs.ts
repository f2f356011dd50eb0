import { fstatSync, fsyncSync, writeSync } from 'node:fs';
import { NodeFS } from '@electric-sql/pglite/nodefs';

interface NodeFsModule {
  NODEFS: { stream_ops: { fsync?(stream: { nfd: number }): number } };
}

/** PGlite's Node.js file system with a working fsync. PGlite's own fsync is a no-op. */
export class DurableFs extends NodeFS {
  override async init(...args: Parameters<NodeFS['init']>): ReturnType<NodeFS['init']> {
    const result = await super.init(...args);
    result.emscriptenOpts.preRun!.push((module: unknown) => {
      (module as NodeFsModule).NODEFS.stream_ops.fsync = ({ nfd }) => fsyncOrExit(nfd);
    });
    return result;
  }
}

/** Exits the process if fsync fails: the state on disk is then unknown, and PGlite would ignore an exception. */
function fsyncOrExit(descriptor: number): number {
  try {
    // Windows cannot fsync a directory that is open for reading.
    if (process.platform !== 'win32' || fstatSync(descriptor).isFile()) fsyncSync(descriptor);
    return 0;
  } catch (error) {
    writeSync(2, `The embedded database cannot write to disk: ${(error as Error).message}\n`);
    return process.exit(1);
  }
}
