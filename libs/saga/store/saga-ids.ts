import { DEFAULT_TEAM } from '#auth';

// Each team has its own `sagaId`s. `kiwi_sagas.saga_id` stays unique by itself, because nodes of earlier releases rely
// on that index during an upgrade. Except in the team `default`, it therefore ends with a separator, which no `sagaId`
// can contain, and the team.

export function toStoredSagaId(sagaId: string, team: string): string {
  return team === DEFAULT_TEAM ? sagaId : `${sagaId}\u0001${team}`;
}

/** The `sagaId` of a row of `kiwi_sagas`. */
export const SAGA_ID_SQL = 'split_part(saga_id, chr(1), 1)';

/** Returns an SQL condition: a row of `kiwi_sagas`, of any team, has the `sagaId` in the parameter `placeholder`. */
export function buildSagaIdCondition(placeholder: string): string {
  return `saga_id >= ${placeholder} AND saga_id < ${placeholder} || chr(2)`;
}
