import type { Routine, TriggerCatalog } from './catalog.ts';
import { analyzeTrigger, isReadOnlyTrigger } from './trigger-analysis.ts';

/** Describes each statement as its kinds, its table and the columns by which its rows are selected. */
async function describeStatements(body: string, routines: Routine[] = [], hasBackslashEscapes = false) {
  const findRoutines = async (names: readonly string[]) => routines.filter(({ name }) => names.includes(name));
  const catalog = { hasBackslashEscapes, findRoutines } as TriggerCatalog;
  const { statements } = await analyzeTrigger({ events: ['insert'], body }, catalog);
  return statements.map(({ kinds, table, filters }) => {
    const conditions = filters.map(
      ({ column, sources }) =>
        `${column}=${sources.map((source) => ('column' in source ? source.column : JSON.stringify(source.constant))).join('|')}`,
    );
    return [kinds.join('+'), table.name, ...conditions].join(' ');
  });
}

it.each([
  ['UPDATE public."Orders" o SET n = 1 WHERE o.id = NEW.order_id AND n > 0;', ['update Orders id=order_id']],
  ['UPDATE t SET n = 1 WHERE (OLD.a = t.id) RETURNING n INTO v;', ['update t id=a']],
  ['DELETE FROM ONLY t WHERE id IN (NEW.a, OLD.b, 7);', ['delete t id=a|b|7']],
  ['UPDATE t SET n = 1 WHERE id = NEW.a OR id = 1;', ['update t']],
  ['UPDATE t SET n = 1 WHERE id = NEW.a + 1;', ['update t']],
  ['UPDATE t SET n = 1 WHERE NOT id = NEW.a;', ['update t']],
  ['UPDATE t SET n = (SELECT sum(n) FROM u WHERE id = NEW.a);', ['update t']],
  ['UPDATE t SET n = 1 FROM u WHERE u.id = NEW.a AND t.id = u.t;', ['update t']],
  [
    "UPDATE t SET n = CASE WHEN a THEN 1 ELSE 2 END WHERE id = CASE TG_OP WHEN 'x' THEN OLD.a ELSE NEW.b END;",
    ['update t id=a|b'],
  ],
  ['BEGIN IF x THEN r := OLD; ELSE r := NEW; END IF; DELETE FROM t WHERE id = r.a; END', ['delete t id=a']],
  ['BEGIN v := NEW.a; SELECT b INTO v FROM u; DELETE FROM t WHERE id = v; END', ['delete t']],
  [
    'WITH gone AS (DELETE FROM t WHERE id = OLD.a RETURNING *) INSERT INTO u TABLE gone;',
    ['insert u', 'delete t id=a'],
  ],
  ['INSERT INTO t (id, n) VALUES (NEW.a, 1) ON CONFLICT (id) DO UPDATE SET n = t.n + 1;', ['insert+update t id=a n=1']],
  ['INSERT OR REPLACE INTO t VALUES (NEW.a); REPLACE INTO u VALUES (1);', ['insert+update t', 'insert+update u']],
  [
    'MERGE INTO t USING u ON a = b WHEN MATCHED THEN UPDATE SET n = 1 WHEN NOT MATCHED THEN INSERT (n) VALUES (1);',
    ['insert+update+delete t'],
  ],
  ['CREATE TRIGGER x AFTER UPDATE OF a ON t BEGIN SELECT replace(a, 1, 2) FROM t FOR UPDATE; END', []],
  ["-- UPDATE a SET n = 1\nRAISE 'UPDATE b SET n = 1'; /* DELETE FROM c */", []],
  ['UPDATE a JOIN b ON a.id = b.id SET b.n = 1 WHERE a.id = NEW.a;', ['update a id=a', 'update b']],
  [
    'CREATE TRIGGER x ON t AFTER INSERT, UPDATE AS UPDATE o SET n = 1 FROM dbo.[orders] o JOIN inserted i ON o.id = i.a DELETE @v',
    ['update orders id=a'],
  ],
  ['DELETE FROM t WHERE id IN (SELECT a FROM deleted)', ['delete t id=a']],
])('finds the writes in %s', async (body, expected) => {
  expect(await describeStatements(body)).toEqual(expected);
});

it("parses MySQL's escapes and comments", async () => {
  const body = "BEGIN SET @a = 'it\\'s'; # don't\n UPDATE `t` SET n = 1 WHERE id = NEW.a; END";

  expect(await describeStatements(body, [], true)).toEqual(['update t id=a']);
});

it('passes arguments through nested and recursive routines', async () => {
  const routines = [
    { name: 'outer_call', parameterNames: ['p'], body: 'BEGIN PERFORM inner_call(1, p); END' },
    { name: 'inner_call', parameterNames: ['n', 'q'], body: 'UPDATE t SET n = n WHERE id = q; CALL inner_call(n, 7)' },
  ];

  expect(await describeStatements('PERFORM outer_call(NEW.a);', routines)).toEqual(['update t id=a|7']);
});

it.each([
  ['BEGIN IF (NEW.a <> OLD.a) THEN NEW.updated_at := now(); END IF; RETURN NEW; END', true],
  ['BEGIN NEW.code := make_code(); RETURN NEW; END', false],
  ['BEGIN EXECUTE query; RETURN NEW; END', false],
  [null, false],
])('determines whether %s is read-only', (body, expected) => {
  expect(isReadOnlyTrigger({ events: ['update'], body })).toBe(expected);
});
