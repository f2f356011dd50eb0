import { inspect } from 'node:util';
import { KiwiFabricClient, KiwiFabricError } from '#client';
import type { SdkAdapter } from './adapters.ts';

const METHOD_BY_CALL: Record<string, keyof KiwiFabricClient> = {
  query: 'query',
  me: 'me',
  'keys.create': 'createKey',
  'keys.list': 'listKeys',
  'keys.update': 'updateKey',
  'keys.revoke': 'revokeKey',
  'audit.list': 'listAuditEntries',
  'sagas.run': 'runSaga',
  'sagas.submit': 'startSaga',
  'sagas.wait': 'waitForSaga',
  'sagas.plan': 'planSaga',
  'sagas.test': 'testSaga',
  'sagas.get': 'getSaga',
  'sagas.list': 'listSagas',
  'sagas.erase': 'eraseSaga',
  'sagas.cancel': 'cancelSaga',
  'sagas.rerun': 'rerunSaga',
  'sagas.signal': 'signalSaga',
  'sagas.locks': 'listLocks',
  'sagas.gaps': 'listGaps',
  'sagas.repair': 'repairGap',
  'bulkOperations.create': 'createBulkOperation',
  'bulkOperations.get': 'getBulkOperation',
  'bulkOperations.wait': 'waitForBulkOperation',
  'bulkOperations.stop': 'stopBulkOperation',
  'resources.apply': 'applyResources',
  'resources.export': 'exportResources',
  'sagas.force': 'repairGap',
  'virtualTables.updateIfMatch': 'updateVirtualTable',
  'dataSources.updateIfMatch': 'updateDataSource',
  'capabilities.updateIfMatch': 'updateCapability',
  'keys.updateIfMatch': 'updateKey',
  'dataSources.deleteCascade': 'deleteDataSource',
  'definitions.putIfMatch': 'saveDefinition',
  'definitions.put': 'saveDefinition',
  'definitions.get': 'getDefinition',
  'definitions.getVersion': 'getDefinition',
  'definitions.list': 'listDefinitions',
  'definitions.delete': 'deleteDefinition',
  'dataSources.create': 'createDataSource',
  'dataSources.get': 'getDataSource',
  'dataSources.list': 'listDataSources',
  'dataSources.update': 'updateDataSource',
  'dataSources.delete': 'deleteDataSource',
  'dataSources.test': 'testDataSource',
  'dataSources.discover': 'discover',
  'capabilities.create': 'createCapability',
  'capabilities.get': 'getCapability',
  'capabilities.list': 'listCapabilities',
  'capabilities.update': 'updateCapability',
  'capabilities.delete': 'deleteCapability',
  'capabilities.execute': 'executeCapability',
  'virtualTables.create': 'createVirtualTable',
  'virtualTables.get': 'getVirtualTable',
  'virtualTables.list': 'listVirtualTables',
  'virtualTables.update': 'updateVirtualTable',
  'virtualTables.delete': 'deleteVirtualTable',
  'files.upload': 'uploadFile',
  'files.get': 'getFile',
  'files.list': 'listFiles',
  'files.delete': 'deleteFile',
};

/** The other SDKs have an error class for each of these. The TypeScript SDK has one class, with `status` and `code`. */
const ERROR_KIND_BY_STATUS: Record<number, string> = {
  401: 'Authentication',
  403: 'Forbidden',
  404: 'NotFound',
  409: 'Conflict',
  422: 'Validation',
};

export const typescriptAdapter: SdkAdapter = {
  async send({ url, key, retries, timeoutSeconds, team, call, args }) {
    let client: KiwiFabricClient | undefined;
    try {
      client = new KiwiFabricClient(url, key, { retries, team, timeoutMs: timeoutSeconds * 1000 });
      if (call !== 'files.uploadStream') return { value: await (client as any)[METHOD_BY_CALL[call]!](...args) };
      const [text, fileName, format] = args as any[];
      return { value: await client.uploadFile(new Blob([text]), { fileName, format }) };
    } catch (error: any) {
      const debugOutput = inspect([error, client], { depth: null, showHidden: true });
      return { error: { ...error, kind: getErrorKind(error), detail: error.message, debugOutput } };
    }
  },
};

function getErrorKind(error: Error) {
  if (!(error instanceof KiwiFabricError)) return error.name === 'TypeError' ? 'Argument' : error.name;
  return error.code === 'UNREACHABLE' ? 'Transport' : (ERROR_KIND_BY_STATUS[error.status!] ?? 'Api');
}
