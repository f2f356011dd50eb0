import type { SqlAdapter } from './sql-adapter.ts';

type Event = 'INSERT' | 'UPDATE' | 'DELETE';

/** Builds the DDL of row triggers in the dialect of PostgreSQL, MariaDB or SQLite. */
export function createTriggerBuilder({ driver }: Pick<SqlAdapter, 'driver'>) {
  const isPostgres = driver.acceptsConnectionString('postgres://host/database') || driver.type === 'VectorDb';
  const isSqlite = driver.acceptsConnectionString('sqlite://file.db');
  let triggerCount = 0;

  function buildTrigger(timing: 'BEFORE' | 'AFTER', event: Event, table: string, body: string) {
    const name = `trigger_${triggerCount++}`;
    const header = `CREATE TRIGGER ${name} ${timing} ${event} ON ${table} FOR EACH ROW`;
    if (!isPostgres) return `${header} BEGIN ${body}; END;`;
    return `CREATE FUNCTION ${name}() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN ${body}; RETURN coalesce(NEW, OLD); END$$;
      ${header} EXECUTE FUNCTION ${name}();`;
  }
  const buildAfterTrigger = (event: Event, table: string, body: string) => buildTrigger('AFTER', event, table, body);
  return {
    isPostgres,
    isSqlite,
    buildTrigger,
    buildAfterTrigger,
    /** Sets a column of the row that is written. The table's key is `id`. */
    buildAssignment: (event: Event, table: string, column: string, expression: string) => {
      if (isSqlite)
        return buildAfterTrigger(event, table, `UPDATE ${table} SET ${column} = ${expression} WHERE id = NEW.id`);
      const assignment = `NEW.${column} ${isPostgres ? ':=' : '='} ${expression}`;
      return buildTrigger('BEFORE', event, table, isPostgres ? assignment : `SET ${assignment}`);
    },
    /** Runs `statement`, an INSERT with SELECT or an UPDATE, only if `condition` holds. */
    buildConditional: (event: Event, table: string, condition: string, statement: string) =>
      buildAfterTrigger(
        event,
        table,
        isSqlite ? `${statement} WHERE ${condition}` : `IF ${condition} THEN ${statement}; END IF`,
      ),
    /** Appends a row to `audit` for every change. */
    buildAudit: (table: string, events: Event[] = ['INSERT', 'UPDATE', 'DELETE']) =>
      events
        .map((event) =>
          buildAfterTrigger(event, table, `INSERT INTO audit VALUES (${event === 'DELETE' ? 'OLD' : 'NEW'}.id)`),
        )
        .join(''),
  };
}
