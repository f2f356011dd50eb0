import { type ConfirmChannel, connect } from 'amqplib';
import { Queue } from 'bullmq';
import { Redis } from 'ioredis';
import { startRabbitMq } from '../support/rabbitmq-server.ts';
import { startRedis } from '../support/redis-server.ts';

export interface TestMessage {
  /** JSON text, or any other. */
  body: string;
  id?: string;
}

/** A real broker, and a user's view of it. */
export interface TestBroker {
  /** The name of its source. */
  name: 'bullmq' | 'rabbitmq';
  url: string;
  createQueue(queue: string): Promise<unknown>;
  /** Resolves when the broker has stored `messages`. */
  sendMessages(queue: string, messages: TestMessage[]): Promise<void>;
  /** Omits the messages that a consumer holds. */
  readWaitingMessages(queue: string): Promise<TestMessage[]>;
  readRejectedMessages(queue: string): Promise<{ body: string; reason: string }[]>;
  countConsumers(queue: string): Promise<number>;
  /** Kills the broker. */
  stop(): Promise<void>;
  start(): Promise<void>;
  destroy(): Promise<void>;
}

export async function startRabbitMqBroker() {
  const server = await startRabbitMq();
  async function withChannel<Result>(useChannel: (channel: ConfirmChannel) => Promise<Result>) {
    const connection = await connect(server.url, { noDelay: true });
    try {
      return await useChannel((await connection.createConfirmChannel()).on('error', () => {}));
    } finally {
      await connection.close();
    }
  }
  /** Leaves the messages in `queue`. */
  const peekMessages = (queue: string) =>
    withChannel(async (channel) => {
      const messages = [];
      for (let message; (message = await channel.get(queue));) messages.push(message);
      return messages;
    });
  const broker: TestBroker = {
    ...server,
    name: 'rabbitmq',
    createQueue: (queue) => withChannel((channel) => channel.assertQueue(queue)),
    sendMessages: (queue, messages) =>
      withChannel((channel) => {
        for (const { body, id } of messages)
          channel.sendToQueue(queue, Buffer.from(body), { messageId: id, persistent: true });
        return channel.waitForConfirms();
      }),
    readWaitingMessages: async (queue) =>
      (await peekMessages(queue)).map(({ content, properties }) => ({
        body: String(content),
        id: properties.messageId,
      })),
    readRejectedMessages: async (queue) =>
      (await peekMessages(`${queue}.failed`)).map(({ content, properties }) => ({
        body: String(content),
        reason: properties.headers!['x-kiwi-error'],
      })),
    countConsumers: (queue) => withChannel(async (channel) => (await channel.checkQueue(queue)).consumerCount),
  };
  return { ...broker, withChannel, peekMessages };
}

export async function startBullMqBroker(redisArgs = ['--appendonly', 'yes', '--appendfsync', 'always']) {
  const server = await startRedis(redisArgs);
  const redis = new Redis(server.url, { maxRetriesPerRequest: null, retryStrategy: () => 50 }).on('error', () => {});
  const queuesByName = new Map<string, Queue>();
  const getQueue = (name: string) =>
    queuesByName.getOrInsertComputed(name, () => new Queue(name, { connection: redis }).on('error', () => {}));
  // BullMQ's own methods would parse the data.
  const readJobs = (queue: string, jobIds: string[]) =>
    Promise.all(jobIds.map(async (id) => ({ id, fields: await redis.hgetall(`bull:${queue}:${id}`) })));
  const broker: TestBroker = {
    ...server,
    name: 'bullmq',
    createQueue: async () => {},
    async sendMessages(queue, messages) {
      // A fixed timestamp makes a repeated id the same message.
      const jobs = messages.map(({ body, id }) => ({
        name: 'message',
        data: JSON.parse(body, preserveNumberText),
        opts: { jobId: id, timestamp: 1000 },
      }));
      await getQueue(queue).addBulk(jobs);
    },
    readWaitingMessages: async (queue) =>
      (await readJobs(queue, await redis.lrange(`bull:${queue}:wait`, 0, -1))).map(({ id, fields }) => ({
        body: fields.data!,
        id,
      })),
    readRejectedMessages: async (queue) =>
      (await readJobs(queue, await getQueue(queue).getRanges(['failed'], 0, -1))).map(({ fields }) => ({
        body: fields.data!,
        reason: fields.failedReason!,
      })),
    countConsumers: (queue) => getQueue(queue).getWorkersCount(),
    async destroy() {
      await Promise.all(queuesByName.values().map((queue) => queue.close()));
      redis.disconnect();
      await server.destroy();
    },
  };
  return { ...broker, redis, getQueue };
}

function preserveNumberText(_key: string, value: unknown, context?: { source: string }) {
  return typeof value === 'number' ? (JSON as any).rawJSON(context!.source) : value;
}
