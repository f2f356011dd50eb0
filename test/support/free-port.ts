import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';

// The ports are below the ephemeral range, from which the system could assign one to another socket before its server
// starts or restarts. Each Jest worker has a range of its own, and uses it in sequence.
const RANGE_COUNT = 8;
const RANGE_SIZE = 1500;
const FIRST_PORT = 20_000 + (Number(process.env.JEST_WORKER_ID ?? 0) % RANGE_COUNT) * RANGE_SIZE;

let offset = randomInt(RANGE_SIZE);

export async function findFreePort(): Promise<number> {
  for (let attempt = 0; attempt < RANGE_SIZE; attempt++) {
    const port = FIRST_PORT + (offset++ % RANGE_SIZE);
    if (await canListen(port)) return port;
  }
  throw new Error(`No port from ${FIRST_PORT} to ${FIRST_PORT + RANGE_SIZE - 1} is free.`);
}

async function canListen(port: number): Promise<boolean> {
  const server = createServer().listen(port, '127.0.0.1');
  try {
    await once(server, 'listening');
  } catch {
    return false;
  }
  await once(server.close(), 'close');
  return true;
}
