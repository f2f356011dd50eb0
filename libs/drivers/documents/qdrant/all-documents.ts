import type { DocumentScan } from '#connector';
import type { QdrantApi } from './api.ts';
import { scrollPoints } from './reader.ts';

/** The pseudo-field with a point's vectors. */
const VECTORS_FIELD = '→vectors';

/** Reads the payload and the vectors of every point of every collection. */
export async function readAllDocuments(api: QdrantApi, scan: DocumentScan): Promise<void> {
  for (const name of await api.listCollections(scan)) {
    if (!scan.includesTable(name)) continue;
    for await (const points of scrollPoints(api, name, { with_payload: true, with_vector: true }, scan)) {
      await scan.writeDocuments(
        name,
        points.map(({ id, payload, vector }) => ({
          key: { id },
          fields: { ...payload, [VECTORS_FIELD]: vector ?? null },
        })),
      );
    }
  }
}
