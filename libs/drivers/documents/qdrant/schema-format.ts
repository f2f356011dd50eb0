import type { Schemas } from '@qdrant/js-client-rest';
import type { TableSchema } from '#connector';

// The keys and values that the Qdrant driver stores in `kiwi_capabilities.shape` and in row images. They must not change.

/** The prefix of a payload field in a row image, and in a column name if the field's name is reserved. */
export const PAYLOAD_PREFIX = 'payload.';

/** A vector column's `nativeType` is this prefix and the vector's name, which is empty for an unnamed vector. */
export const VECTOR_PREFIX = 'vector.';

export interface Vector extends Pick<Schemas['VectorParams'], 'size' | 'distance'> {
  /** The column's name. */
  readonly name: string;
  /** Qdrant's name for the vector, which is empty for an unnamed vector. */
  readonly using: string;
}

export interface VectorTable extends TableSchema {
  /** Stored separately from `columns`, because a capability may omit its vector columns. */
  readonly vectors?: readonly Vector[];
}
