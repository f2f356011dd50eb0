import { LRUCache } from 'lru-cache';
import type { AttemptContext } from '#connector';
import type { DocumentChange, RowImage } from './change-format.ts';
import { type Collection, isFieldEqual, listDifferingFields, setCell } from './store.ts';

const MAX_ROWS_PER_STEP = 100;
const MAX_CACHE_CHARACTERS = 4_000_000;

/**
 * Caches the rows that sagas recently inserted, updated with the same saga's later writes on this node. An undo uses it
 * to tell side effects of those writes, such as a service's `updatedAt`, from concurrent changes. An eviction can cause
 * a conflict, but never a wrong undo.
 */
export class SagaInsertCache {
  private readonly images = new LRUCache<string, RowImage>({
    maxSize: MAX_CACHE_CHARACTERS,
    sizeCalculation: (image) => [...image].reduce((sum, [field, cell]) => sum + field.length + cell.length + 30, 200),
  });

  getImage({ saga }: AttemptContext, { table }: DocumentChange, id: string): RowImage | undefined {
    return this.images.get(`${saga} ${table.sourceName} ${id}`);
  }

  recordChange({ saga }: AttemptContext, collection: Collection, { table, edits }: DocumentChange): void {
    for (const { id, before, after } of edits.slice(0, MAX_ROWS_PER_STEP)) {
      const cacheKey = `${saga} ${table.sourceName} ${id}`;
      const cachedImage = this.images.get(cacheKey);
      if (!before && !cachedImage) this.images.set(cacheKey, after);
      if (!before || !after || !cachedImage) continue;
      const nextImage = new Map(cachedImage);
      for (const field of listDifferingFields(collection, before, after)) {
        // A field that another client had changed keeps its cached value, so the undo still detects that change.
        if (isFieldEqual(collection, field, cachedImage, before)) setCell(nextImage, field, after.get(field));
      }
      this.images.set(cacheKey, nextImage);
    }
  }
}
