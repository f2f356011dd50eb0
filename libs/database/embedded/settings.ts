import { escapeLiteral } from 'pg';
import { parseStartupOptions } from '#connections';
import type { Backend } from './backend.ts';

/** Resets the backend's settings to their defaults. RESET ALL does not reset the session user or the role. */
export const RESET_SETTINGS_SQL = 'RESET SESSION AUTHORIZATION; RESET ROLE; RESET ALL;';

/** One client's run-time settings. */
export class Settings {
  /** SQL that gives the backend exactly these settings. */
  sql: string;
  private readonly startupSettings: [string, string][];
  private readonly customSettingNames = new Set<string>();

  constructor({ options = '', ...parameters }: Record<string, string>) {
    this.startupSettings = [...parseStartupOptions(options), ...Object.entries(parameters)];
    this.sql = toSql(this.startupSettings);
  }

  /** Updates `sql` from the backend's session settings. `customNames` are settings that `pg_settings` does not list. */
  capture(backend: Backend, customNames: string[]): void {
    for (const name of customNames) this.customSettingNames.add(name);
    const unlistedNamesSql = [...this.customSettingNames, 'session_authorization', 'role'].map(escapeLiteral).join();
    const rows = backend.query(`
      SELECT json_build_array(name, current_setting(name)) FROM pg_catalog.pg_settings
      WHERE source = 'session' AND name NOT LIKE 'transaction%'
      UNION ALL
      SELECT json_build_array(name, current_setting(name)) FROM unnest(ARRAY[${unlistedNamesSql}]) AS name
      WHERE current_setting(name, true) <> ''`);
    this.sql = toSql([...this.startupSettings, ...rows.map((row) => JSON.parse(row) as [string, string])]);
  }
}

function toSql(settings: [string, string][]): string {
  const calls = [...new Map(settings)].map(
    ([name, value]) => `pg_catalog.set_config(${escapeLiteral(name)}, ${escapeLiteral(value)}, false)`,
  );
  return calls.length === 0 ? RESET_SETTINGS_SQL : `${RESET_SETTINGS_SQL} SELECT ${calls.join()}`;
}
