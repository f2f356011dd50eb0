/** Describes the response of `eraseSaga`. */
export function formatErasure({
  sagaId,
  pendingSources,
}: {
  sagaId: string;
  pendingSources: readonly string[];
}): string {
  const summary = `Erased the saga ${sagaId}.`;
  if (pendingSources.length === 0) return summary;
  return `${summary} Its receipts in ${pendingSources.join(', ')} will be erased when Kiwi Fabric can reach them.`;
}
