import type { Source } from '#client';

interface SourceKind {
  readonly label: string;
  readonly type: Source['type'];
  readonly subType?: string;
  /** An example connection string. */
  readonly example: string;
}

export const SOURCE_KINDS: readonly SourceKind[] = [
  { label: 'PostgreSQL', type: 'Rdbms', subType: 'PostgreSQL', example: 'postgres://db.example.com/shop' },
  { label: 'MySQL or MariaDB', type: 'Rdbms', subType: 'MySQL', example: 'mysql://db.example.com/shop' },
  { label: 'SQL Server', type: 'Rdbms', subType: 'SQLServer', example: 'Server=db.example.com;Database=shop' },
  { label: 'SQLite', type: 'Rdbms', subType: 'SQLite', example: 'Data Source=/var/data/shop.db' },
  { label: 'MongoDB', type: 'NoSql', subType: 'MongoDB', example: 'mongodb://db.example.com/shop' },
  { label: 'Redis', type: 'NoSql', subType: 'Redis', example: 'redis://cache.example.com:6379/0' },
  { label: 'REST', type: 'Rest', example: 'https://api.example.com/v1' },
  { label: 'SOAP', type: 'Soap', example: 'https://erp.example.com/orders?wsdl' },
  { label: 'S3', type: 'Cloud', subType: 'S3', example: 's3://bucket/prefix?region=eu-west-1' },
  { label: 'pgvector', type: 'VectorDb', subType: 'PgVector', example: 'postgres://db.example.com/search' },
  { label: 'Qdrant', type: 'VectorDb', subType: 'Qdrant', example: 'https://qdrant.example.com:6333' },
  { label: 'BullMQ', type: 'Queue', subType: 'BullMQ', example: 'redis://redis.example.com:6379/0' },
  { label: 'RabbitMQ', type: 'Queue', subType: 'RabbitMQ', example: 'amqp://rabbitmq.example.com/vhost' },
];

export function getSourceKindLabel({ type, subType }: Source): string {
  const kind = SOURCE_KINDS.find((candidate) => candidate.type === type && (candidate.subType ?? subType) === subType);
  return kind?.label ?? [type, subType].filter(Boolean).join(', ');
}
