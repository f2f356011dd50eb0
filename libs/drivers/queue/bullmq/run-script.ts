import { hash } from 'node:crypto';
import type { AttemptOutcome } from '#connector';
import { SourceError } from '../../base/errors.ts';
import type { RedisServer } from '../../documents/redis/server.ts';

export interface Script {
  readonly text: string;
  readonly sha1: string;
}

type ScriptArguments = readonly (string | number)[];

export function defineScript(text: string): Script {
  return { text, sha1: hash('sha1', text) };
}

/** Runs `script` at most once, and returns its reply, with strings as `Buffer`s. Throws only `SourceError`. */
export async function runScript(
  server: RedisServer,
  script: Script,
  args: ScriptArguments,
  timeoutMs: number,
): Promise<unknown> {
  const deadline = performance.now() + timeoutMs;
  const [reply] = await server.usageTracker.trackOperation(
    server.sendCommands(deadline, [['EVALSHA', script.sha1, 0, ...args]], true).catch((error: SourceError) => {
      if (!error.message.startsWith('NOSCRIPT')) throw error;
      return server.sendCommands(deadline, [['EVAL', script.text, 0, ...args]], true);
    }),
  );
  if (reply === undefined) throw new SourceError('rejected', 'A key of the queue has a type that BullMQ does not use.');
  return reply;
}

/** Converts the end of `addition` to an outcome, classifying an error by whether the job may have been added. */
export async function toAddOutcome(addition: Promise<unknown>): Promise<AttemptOutcome> {
  try {
    await addition;
    return { kind: 'applied' };
  } catch (error) {
    if (!(error instanceof SourceError)) throw error;
    if (error.inDoubt)
      return { kind: 'unknown', message: `Redis did not confirm the job: ${error.message}`, transient: 'unreachable' };
    if (error.isPermanent) return { kind: 'failed', message: `Redis rejected the job: ${error.message}` };
    const transient = error.isLoginRejected ? undefined : 'unreachable';
    return { kind: 'not_applied', message: `Redis is unavailable: ${error.message}`, transient };
  }
}
