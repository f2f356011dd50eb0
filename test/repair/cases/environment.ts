import { CLI_SCRIPT, runProcess } from '../../client/kiwi.ts';
import { ADMIN_KEY } from '../../support/fabric.ts';
import { useStack } from '../../support/stack.ts';

export const stack = useStack();

/** Runs the CLI. `commandLine` is split at spaces. */
export function runCli(commandLine: string, input?: string) {
  const env = { PATH: process.env.PATH, KIWI_URL: stack.fabric.url, KIWI_API_KEY: ADMIN_KEY };
  return runProcess(process.execPath, [CLI_SCRIPT, 'fabric', ...commandLine.split(' ')], { env }, input);
}

export async function listSagaIds(query: string): Promise<string[]> {
  return (await stack.api.requestOk('GET', `/api/sagas?${query}`)).sagas.map(({ sagaId }: any) => sagaId);
}

/** Returns a client whose key has only `scope`. */
export async function createCaller(scope: string) {
  const { key } = await stack.api.requestOk('POST', '/api/keys', { name: scope, scopes: [scope], team: 'default' });
  return stack.api.withKey(key);
}
