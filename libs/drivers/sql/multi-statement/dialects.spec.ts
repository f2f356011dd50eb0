import type { Driver } from '#connector';
import { mysqlDriver } from '../mysql/driver.ts';
import { sqliteDriver } from '../sqlite/driver.ts';

const openConnector = (driver: Driver, connectionStringTemplate: string) =>
  driver.open({ name: 'shop', connectionStringTemplate, options: {} }, { concurrency: 1, maxUndoRows: 1 });

it.each([
  [mysqlDriver, 'mariadb://u:secret@DB.example/shop?ssl-mode=VERIFY_IDENTITY', 'mysql://db.example:3306/shop'],
  [
    mysqlDriver,
    'Server=db.example;Port=3307;Database=shop;Uid=u;Pwd=secret;SslMode=None',
    'mysql://db.example:3307/shop',
  ],
  [sqliteDriver, 'Data Source=/data/a b.db;Version=3', 'sqlite:///data/a b.db'],
  [sqliteDriver, 'sqlite:///data/a%20b.db', 'sqlite:///data/a b.db'],
])('parses the location of a connection string, and masks its password (%#)', async (driver, template, location) => {
  const connector = await openConnector(driver, template);

  expect(connector.location).toBe(location);
  expect(connector.publicConfig.connectionStringTemplate).not.toContain('secret');
});

it.each([
  [mysqlDriver, 'mysql://db.example', /names no database/],
  [mysqlDriver, 'postgres://db.example/shop', /must start with mysql/],
  [mysqlDriver, 'mysql://db.example/shop?multipleStatements=true', /unknown setting/],
  [sqliteDriver, 'Data Source=:memory:', /names no file/],
  [sqliteDriver, 'Data Source=a.db;Mode=ReadOnly', /unknown setting/],
  [sqliteDriver, 'Data Source=a.db;Password=x', /credentials/],
])('rejects an invalid connection string (%#)', async (driver, template, message) => {
  await expect(openConnector(driver, template)).rejects.toThrow(message);
});

it.each([
  [
    mysqlDriver,
    'mysql://h/d',
    "SELECT @a, @@b, @`c`, 'it\\'s @d', \"@e\", `@f`, 1--@g # @h\n /* @i */ -- @j",
    ['a', 'g'],
  ],
  [sqliteDriver, 'sqlite:///d', "SELECT @a, '\\', @b, 'it''s @c', [@d], \"@e\" /* @f */ --@g", ['a', 'b']],
])('finds parameters outside quotes and comments (%#)', async (driver, template, sql, names) => {
  expect((await openConnector(driver, template)).writer!.listSqlParameters(sql)).toEqual(names);
});
