interface TeamRow {
  readonly team?: string;
}

/** Returns the column TEAM of a table, unless all `rows` belong to the team `default`. */
export function buildTeamColumn(rows: readonly TeamRow[]): Record<string, (row: TeamRow) => string | undefined> {
  return rows.some(({ team = 'default' }) => team !== 'default') ? { TEAM: ({ team }) => team } : {};
}
