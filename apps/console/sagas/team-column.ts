import { caller } from '../shell/session.ts';

interface TeamRow {
  readonly team: string;
}

/** Returns the column Team for a key that sees all teams, unless all `rows` belong to the team `default`. */
export function listTeamColumns(rows: readonly TeamRow[]): { title: string; renderCell: (row: TeamRow) => string }[] {
  const isNeeded = caller.team === null && rows.some(({ team }) => team !== 'default');
  return isNeeded ? [{ title: 'Team', renderCell: ({ team }) => team }] : [];
}
