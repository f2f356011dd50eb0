import type { Driver } from '#connector';

export const rabbitMqDriver: Driver = {
  type: 'Queue',
  subType: 'RabbitMQ',
  defaultConcurrency: 50,
  acceptsConnectionString: (template) => /^\s*amqps?:\/\//i.test(template),
  open: async (config, limits) => new (await import('./connector.ts')).RabbitMqConnector(config, limits),
};
