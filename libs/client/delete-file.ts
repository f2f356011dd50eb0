import type { Message } from './api-types.ts';
import { KiwiFabricError } from './errors.ts';
import type { Transport } from './transport.ts';

/** Deletes the sources that read an upload, their tables, and then the upload. This reverses `uploadTable`. */
export async function deleteFileWithTables(transport: Transport, fileId: string): Promise<Message> {
  const [file, { dataSources }, { capabilities }, { scopes }] = await Promise.all([
    transport.requestJson('GET /api/files/{fileId}', { path: [fileId] }),
    transport.requestJson('GET /api/datasources'),
    transport.requestJson('GET /api/capabilities'),
    transport.requestJson('GET /api/me'),
  ]);
  const sourceNames = dataSources
    .filter(({ type, connectionStringTemplate }) => type === 'File' && connectionStringTemplate === file.relativePath)
    .map(({ name }) => name);
  const tableNames = capabilities
    .filter(({ dataSourceName }) => sourceNames.includes(dataSourceName))
    .map(({ tableName }) => tableName);

  // If the API key may list virtual tables, check them first, so that no table is deleted before the server rejects
  // another deletion.
  if (scopes.includes('query') || scopes.includes('admin')) {
    const { virtualTables } = await transport.requestJson('GET /api/virtual-tables');
    const dependent = virtualTables.find(({ uses }) => uses.some((name) => tableNames.includes(name)));
    if (dependent) {
      const detail = `The virtual table "${dependent.name}" reads this file. Nothing was deleted.`;
      throw new KiwiFabricError({ code: 'IN_USE', status: 409, detail });
    }
  }
  for (const name of tableNames) await transport.requestJson('DELETE /api/capabilities/{tableName}', { path: [name] });
  for (const name of sourceNames) await transport.requestJson('DELETE /api/datasources/{name}', { path: [name] });
  return transport.requestJson('DELETE /api/files/{fileId}', { path: [fileId] });
}
