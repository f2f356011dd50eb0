export class ErasureDto {
  sagaId!: string;
  /** The sources that still hold receipts of the saga, because they were unreachable. Workers retry until it is empty. */
  pendingSources!: string[];
}
