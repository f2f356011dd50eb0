import type { AuditEntry } from '../api-types.ts';

/** Returns the changed fields and the details of an entry as one line, such as `steps, version: 2`. */
export function formatAuditDetails({ changedFields, details = {} }: AuditEntry): string {
  return [...changedFields, ...Object.entries(details).map(([name, value]) => `${name}: ${value as string}`)].join(
    ', ',
  );
}
